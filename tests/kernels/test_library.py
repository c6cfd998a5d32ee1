import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from discrimen.kernels import library
from discrimen.kernels.scores import linear_plan


def letter_of(declaration):
    if "*" in declaration:
        return "p"
    return {"intp": "i", "double": "d", "void": ""}[declaration.split()[0]]


def test_python_repeats_each_signature_of_the_c():
    declared = {}
    for source in (library.FOLDER.parent / "c").glob("*.c"):
        for result, name, parameters in re.findall(r"EXPORT (\w+) (\w+)\(([^)]*)\)", source.read_text()):
            declared[name] = "".join(map(letter_of, parameters.split(","))) + "->" + letter_of(result)
    assert declared == library.SIGNATURES


def test_the_build_in_use_is_the_best_that_linux_reports():
    info = Path("/proc/cpuinfo")
    flags = set(info.read_text().split()) if info.exists() else set()
    if "sse2" not in flags:
        pytest.skip("needs Linux on x86-64")
    expected = "AVX-512" if "avx512vl" in flags else "AVX2" if "avx2" in flags else "baseline"
    assert library.active().name == expected


def test_a_source_tree_that_was_never_built_says_how_to_build_it(tmp_path):
    with pytest.raises(ImportError, match="pip install"):
        library.runnable_builds(tmp_path)


def test_addresses_cannot_be_pickled():
    with pytest.raises(ValueError, match="pointers"):
        pickle.dumps(linear_plan(np.zeros(2), np.eye(2)).model)


def test_a_lost_file_never_promotes_a_build_that_the_processor_cannot_run(tmp_path, monkeypatch):
    for stem in ("baseline", "avx512"):
        (tmp_path / f"discrimen_{stem}.so").touch()
    with_avx2 = SimpleNamespace(c=SimpleNamespace(best_build=lambda: 1))
    monkeypatch.setattr(library.Library, "load", lambda name, path: with_avx2)
    assert list(library.runnable_builds(tmp_path)) == ["baseline"]


def test_a_read_only_output_is_refused():
    distances = np.zeros((3, 2))
    distances.flags.writeable = False
    with pytest.raises(ValueError, match="writeable"):
        linear_plan(np.zeros(2), np.eye(2)).run(np.zeros((3, 2)), distances=distances)
