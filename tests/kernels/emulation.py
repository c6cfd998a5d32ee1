"""Run the NEON build under qemu-aarch64, as if it were a library in this process.

Each call sends every array that its arguments point into, with the pointers moved to match, and copies
back what changed. emulation.c is the other end.
"""

import ctypes
import struct
import subprocess
import sys
import threading
import weakref
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from discrimen.kernels import library
from hatch_build import FLAGS, KERNELS

MOST_INTEGERS = 12


def compile_server(folder):
    names = list(library.SIGNATURES)
    table = folder / "functions.c"
    declarations = "".join(f"void {name}(void);\n" for name in names)
    table.write_text(declarations + "void (*const functions[])(void) = {" + ", ".join(names) + "};\n")
    sources = [table, Path(__file__).with_suffix(".c"), *sorted((KERNELS / "c").glob("*.c"))]
    command = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-linux", "-mcpu=baseline", *FLAGS]
    subprocess.run(
        [*command, "-Werror", "-static", "-nostdlib", "-o", folder / "server", *sources], check=True
    )
    return folder / "server"


class Arena:
    """The memory of one call, as the server will hold it from `start` on."""

    def __init__(self, start, arrays):
        self.start = start
        self.known = [byte_bounds(array) for array in arrays]
        self.contents = bytearray()
        self.places = {}  # for the bounds of each array that is sent, where it is in `contents`

    def add(self, data, like_address=0):
        """Append some bytes at the same place in a cache line, and return that position."""
        self.contents += bytes((like_address - len(self.contents)) % 64)
        self.contents += data
        return len(self.contents) - len(data)

    def moved(self, address):
        """The server's address for one in an array."""
        if not address:
            return 0
        around = [(low, high) for low, high in self.known if low <= address <= high]
        low, high = max(around, key=lambda bounds: (address < bounds[1], bounds[1] - bounds[0]))
        if (low, high) not in self.places:
            self.places[low, high] = self.add(ctypes.string_at(low, high - low), low)
        return self.start + self.places[low, high] + address - low

    def move_fields(self, structure):
        for name, kind in structure._fields_:
            if kind is ctypes.c_void_p:
                setattr(structure, name, self.moved(getattr(structure, name)))
            elif issubclass(kind, ctypes.Structure):
                self.move_fields(getattr(structure, name))

    def pointer(self, argument):
        if hasattr(argument, "_obj"):  # a structure, by reference
            copy = type(argument._obj).from_buffer_copy(argument._obj)
            self.move_fields(copy)
            return self.start + self.add(bytes(copy))
        return self.moved(getattr(argument, "value", argument))

    def copy_back(self, returned):
        """Only the bytes that changed, since other threads and read-only memory own the rest."""
        for (low, high), place in self.places.items():
            before = np.frombuffer(self.contents, np.uint8, high - low, place)
            after = np.frombuffer(returned, np.uint8, high - low, place)
            memory = np.frombuffer((ctypes.c_char * (high - low)).from_address(low), np.uint8)
            np.copyto(memory, after, where=before != after)


class Emulator:
    def __init__(self, folder):
        command = ["qemu-aarch64", compile_server(folder)]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        (self.arena_start,) = struct.unpack("q", self.server.stdout.read(8))
        self.arrays = weakref.WeakValueDictionary()
        self.lock = threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.communicate()

    def __getattr__(self, name):
        return partial(self.call, name)

    def as_library(self, monkeypatch):
        original = library.address_of

        def address_of(array):
            """Note the whole array of which this may be a view."""
            whole = array.base if isinstance(array.base, np.ndarray) else array
            with self.lock:
                self.arrays[id(whole)] = whole
            return original(array)

        for name, module in list(sys.modules.items()):
            if name.startswith("discrimen.kernels.") and hasattr(module, "address_of"):
                monkeypatch.setattr(module, "address_of", address_of)
        return library.Library("NEON", self)

    def call(self, name, *arguments):
        letters, _ = library.SIGNATURES[name].split("->")
        with self.lock:
            arena = Arena(self.arena_start, self.arrays.values())
            integers = []
            real = 0.0
            for letter, argument in zip(letters, arguments, strict=True):
                if letter == "d":
                    real = argument
                else:
                    integers.append(arena.pointer(argument) if letter == "p" else argument)
            integers += [0] * (MOST_INTEGERS - len(integers))
            function = list(library.SIGNATURES).index(name)
            header = struct.pack(f"{2 + MOST_INTEGERS}qd", function, len(arena.contents), *integers, real)
            self.server.stdin.write(header + arena.contents)
            self.server.stdin.flush()
            (result,) = struct.unpack("q", self.server.stdout.read(8))
            arena.copy_back(self.server.stdout.read(len(arena.contents)))
        return result
