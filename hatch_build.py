"""Compile the kernels when the package is built. The compiler is Zig's Clang, a build requirement.

``DISCRIMEN_PLATFORM`` names another of `PLATFORMS` to build a wheel for.
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNELS = Path(__file__).parent / "src" / "discrimen" / "kernels"

# Each build's name, as kernels/library.py knows it, and the oldest processor that it runs on.
X86_BUILDS = {"baseline": "x86_64", "avx2": "x86_64_v3", "avx512": "x86_64_v4"}
ARM_BUILDS = {"neon": "baseline"}

FLAGS = [
    "-std=gnu11",
    "-O3",
    "-ffp-contract=on",  # a * b + c is one instruction where the processor has it
    "-fno-math-errno",  # and so is a square root
    "-ffreestanding",
    "-fno-stack-protector",  # It would need a C runtime.
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Wno-psabi",  # No strip is passed from one file to another by value.
]


class Platform(NamedTuple):
    target: str  # in Zig's words
    builds: dict[str, str]
    suffix: str
    wheel_tag: str


# The libraries link no C runtime on Linux, so one wheel serves both glibc and musl.
PLATFORMS = {
    "linux-x86_64": Platform("x86_64-linux", X86_BUILDS, ".so", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "linux-aarch64": Platform(
        "aarch64-linux", ARM_BUILDS, ".so", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"
    ),
    "macosx-x86_64": Platform("x86_64-macos.11.0", X86_BUILDS, ".dylib", "macosx_11_0_x86_64"),
    "macosx-arm64": Platform("aarch64-macos.11.0", ARM_BUILDS, ".dylib", "macosx_11_0_arm64"),
    "win-amd64": Platform("x86_64-windows-gnu", X86_BUILDS, ".dll", "win_amd64"),
    "win-arm64": Platform("aarch64-windows-gnu", ARM_BUILDS, ".dll", "win_arm64"),
}


def chosen_platform() -> Platform:
    if asked := os.environ.get("DISCRIMEN_PLATFORM"):
        if asked not in PLATFORMS:
            raise ValueError(f"DISCRIMEN_PLATFORM is {asked}. Give one of {', '.join(PLATFORMS)}.")
        return PLATFORMS[asked]
    own = f"macosx-{platform.machine()}" if sys.platform == "darwin" else sysconfig.get_platform()
    # On any other processor the compiler turns the strips into whatever instructions it has.
    other = Platform("native", {"baseline": "baseline"}, ".so", own.replace("-", "_").replace(".", "_"))
    return PLATFORMS.get(own, other)


def compile_kernels(chosen: Platform, folder: Path, extra_flags: list[str]) -> None:
    """Write each of a platform's libraries to a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = sorted((KERNELS / "c").glob("*.c"))
    for name, processor in chosen.builds.items():
        # A running process may have the old library mapped, so the new one is moved into place.
        with tempfile.TemporaryDirectory(dir=folder) as unfinished:
            library = Path(unfinished, f"discrimen_{name}{chosen.suffix}")
            command = [sys.executable, "-m", "ziglang", "cc", "-target", chosen.target, f"-mcpu={processor}"]
            if name == "avx512":
                command.append("-mprefer-vector-width=512")
            command += [*FLAGS, *extra_flags, "-shared", "-fPIC", "-nostdlib", "-s", "-o", library, *sources]
            subprocess.run(command, check=True)
            library.replace(folder / library.name)


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        chosen = chosen_platform()
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{chosen.wheel_tag}"
        self.temporary = tempfile.TemporaryDirectory()
        if version == "editable":
            compile_kernels(chosen, KERNELS / "lib", [])
        else:
            compile_kernels(chosen, Path(self.temporary.name), [])
            build_data["force_include"][self.temporary.name] = "discrimen/kernels/lib"

    def finalize(self, version, build_data, artifact_path):
        self.temporary.cleanup()


if __name__ == "__main__":
    # For someone who is editing the C. A user's install should not fail on a newer compiler's warning.
    compile_kernels(chosen_platform(), KERNELS / "lib", ["-Werror"])
