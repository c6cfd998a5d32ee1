import os
import subprocess
import sys

import numpy as np
import pytest

from discrimen.errors import InputError
from discrimen.kernels import container
from discrimen.kernels.threads import thread_count
from discrimen.rows.limits import check_memory

GROUPS = {
    "version 2, limited further up": {
        "cgroup": "0::/pod/job\n",
        "pod/cpu.max": "250000 100000\n",
        "pod/memory.max": f"{2**29}\n",
        "pod/job/cpu.max": "max 100000\n",
        "pod/job/memory.max": f"{2**33}\n",
    },
    "version 1, seen from inside": {
        "cgroup": "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n",
        "cpu/cpu.cfs_quota_us": "300000\n",
        "cpu/cpu.cfs_period_us": "100000\n",
        "memory/memory.limit_in_bytes": f"{2**29}\n",
    },
}


@pytest.fixture
def limit(tmp_path, monkeypatch):
    def limit(files):
        for name, text in files.items():
            path = tmp_path / ("proc/self" if name in ("cgroup", "limits") else "sys/fs/cgroup") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    monkeypatch.setattr(container, "_ROOT", tmp_path)
    for cached in (container.cores, container.memory_bytes, container.address_bytes):
        monkeypatch.setattr(container, cached.__name__, cached.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return limit


@pytest.mark.parametrize("groups", GROUPS)
def test_a_container_caps_threads_and_memory(limit, groups):
    assert thread_count() == 64
    check_memory(1, 5000)
    limit(GROUPS[groups])
    assert thread_count() == 3
    with pytest.raises(InputError, match=r"needs 0\.7 GiB of memory and this machine has 0\.5"):
        check_memory(1, 5000)


def test_no_quota_is_no_limit(limit):
    limit(GROUPS["version 1, seen from inside"] | {"cpu/cpu.cfs_quota_us": "-1\n"})
    assert thread_count() == 64


def test_a_limit_on_address_space_caps_threads(limit):
    lines = ["Max data size  unlimited  unlimited  bytes", f"Max address space  {2**31}  unlimited  bytes"]
    limit({"limits": "\n".join(lines)})
    assert thread_count() == 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_wide_file_is_fitted_in_little_address_space(tmp_path):
    table = np.c_[np.arange(60) % 2, np.random.default_rng(0).normal(size=(60, 2000))]
    header = ",".join(["y", *(f"x{j}" for j in range(2000))])
    np.savetxt(tmp_path / "wide.csv", table, "%.15g", ",", header=header, comments="")
    script = (
        "import resource, atexit; resource.setrlimit(resource.RLIMIT_AS, (5 << 30, 5 << 30));"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmPeak:')[1].split()[0]));"
        "from discrimen.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "fit", "wide.csv", "--target", "y", "-o", "model"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert int(output.split()[-1]) < 2**20  # kilobytes
