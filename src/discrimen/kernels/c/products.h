// The one loop that does nearly all the arithmetic.
#pragma once

#include "strips.h"

// The factors are too many for the first-level cache, so they are fetched this many steps ahead.
#define STEPS_AHEAD 12

// GROUP strips that are summed side by side.
typedef struct {
    strip member[GROUP];
} Group;

// Memory that the caller will need next: `pace` bytes from `address` on for each strip that is multiplied.
typedef struct {
    intp address;
    intp pace;
} Upcoming;

// Member j of the result is the sum over i of strips[i] * factors[i * step + j].
//
// The loop leaves the memory bus idle, so it also prefetches.
INLINE Group sum_products(const strip *strips, intp depth, const double *factors, intp step,
                          Upcoming upcoming) {
    Group sums;
    UNROLLED
    for (int j = 0; j < GROUP; j++) sums.member[j] = broadcast(0.0);
    for (intp i = 0; i < depth; i++) {
        strip x = strips[i];
        UNROLLED
        for (int j = 0; j < GROUP; j++) sums.member[j] += x * factors[i * step + j];
        prefetch_near((intp)factors + 8 * step * (i + STEPS_AHEAD));
        prefetch(upcoming.address + i * upcoming.pace);
    }
    return sums;
}

INLINE void add_to_group(Group *sums, const strip *addends) {
    UNROLLED
    for (int j = 0; j < GROUP; j++) sums->member[j] += addends[j];
}

INLINE void store_group(strip *destination, const Group *sums) {
    UNROLLED
    for (int j = 0; j < GROUP; j++) destination[j] = sums->member[j];
}
