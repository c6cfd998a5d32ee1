// A program for qemu-aarch64 that calls the kernels for emulation.py. It has no C runtime.
//
// It first writes where its arena is. Then it reads a request and the arena's contents, makes the call, and
// writes the result and the arena back, until its input ends.

#include <stdint.h>

enum { READ = 63, WRITE = 64, EXIT = 93 };

// Integers and doubles are passed in separate registers, so one type of call serves every function.
typedef long (*Function)(long, long, long, long, long, long, long, long, long, long, long, long, double);
extern const Function functions[];

static struct {
    long function;
    long arena_bytes;
    long integers[12];
    double real;
} request;

static _Alignas(64) char arena[1 << 28];

static long system_call(long number, long first, long second, long third) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}

static void transfer(long direction, void *bytes, long count) {
    for (long done = 0; done < count;) {
        long step = system_call(direction, direction == READ ? 0 : 1, (long)bytes + done, count - done);
        if (step <= 0) system_call(EXIT, 0, 0, 0);
        done += step;
    }
}

void _start(void) {
    long start = (long)arena;
    transfer(WRITE, &start, sizeof start);
    for (;;) {
        transfer(READ, &request, sizeof request);
        transfer(READ, arena, request.arena_bytes);
        const long *a = request.integers;
        long result = functions[request.function](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                                  a[10], a[11], request.real);
        transfer(WRITE, &result, sizeof result);
        transfer(WRITE, arena, request.arena_bytes);
    }
}
