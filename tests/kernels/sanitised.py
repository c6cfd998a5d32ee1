"""Run the kernels' tests under the address and undefined-behaviour sanitisers. Arguments go to pytest.

Zig has no runtime for the address sanitiser, so these builds are GCC's.
"""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent
SOURCES = sorted((TESTS.parents[1] / "src" / "discrimen" / "kernels" / "c").glob("*.c"))
X86_BUILDS = {"baseline": "x86-64", "avx2": "x86-64-v3", "avx512": "x86-64-v4"}
FLAGS = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-shared", "-fPIC", "-fno-math-errno"]
SANITISERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def main():
    builds = X86_BUILDS if platform.machine() == "x86_64" else {"neon": "armv8-a"}
    with tempfile.TemporaryDirectory() as folder:
        for name, processor in builds.items():
            output = Path(folder, f"discrimen_{name}.so")
            subprocess.run(
                ["gcc", f"-march={processor}", *FLAGS, *SANITISERS, "-o", output, *SOURCES], check=True
            )
        settings = {
            "DISCRIMEN_TEST_KERNELS": folder,
            # Loaded first, it puts guards around NumPy's arrays too.
            "LD_PRELOAD": subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
            "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit.
        }
        # A sanitiser's report would be lost with the process if pytest captured it.
        command = [sys.executable, "-m", "pytest", "--capture=no", "-k", "baseline or AVX or NEON", TESTS]
        return subprocess.run([*command, *sys.argv[1:]], env=os.environ | settings).returncode


if __name__ == "__main__":
    sys.exit(main())
