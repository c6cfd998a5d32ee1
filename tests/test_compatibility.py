"""The two promises: released programs keep working, and released model files keep opening."""

import dataclasses
import inspect
import json
import re
import zipfile
from functools import cached_property
from importlib.metadata import version

import pandas as pd
import pytest
import typer.main
from support import ROOT, assert_close

import discrimen as dn
from discrimen import distributed
from discrimen.cli.app import app
from discrimen.model_file.archive import FORMAT
from discrimen.model_file.codecs import CODECS

FIXTURES = ROOT / "tests" / "fixtures"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"]))


def is_ours(member):
    function = member.fget if isinstance(member, property) else member
    function = member.func if isinstance(member, cached_property) else function
    return str(getattr(function, "__module__", "")).startswith("discrimen")


def members(name, kind):
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    yield from (f"{name}.{field}" for field in [*fields, *getattr(kind, "_fields", ())])
    for key, member in inspect.getmembers(kind, is_ours):
        if not key.startswith("_"):
            yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def public_surface():
    named = {name: getattr(dn, name) for name in dn.__all__}
    named |= {f"distributed.{name}": getattr(distributed, name) for name in distributed.__all__}
    for name, value in named.items():
        is_called = inspect.isfunction(value) or hasattr(value, "fit") or value is dn.LossTable
        yield name + (signature(value) if is_called else "")
        yield from members(name, value) if inspect.isclass(value) else ()
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"discrimen {name} {flag}" for parameter in command.params for flag in parameter.opts)


def test_the_public_surface_is_the_pinned_one():
    """Add a line for each new name or flag. A line may change only by gaining an optional parameter."""
    assert sorted(public_surface()) == (FIXTURES / "public-surface.txt").read_text().splitlines()


def test_the_current_format_has_a_fixture_of_every_kind():
    paths = FIXTURES.glob(f"format-{FORMAT}/*.model")
    manifests = "".join(zipfile.ZipFile(path).read("model.json").decode() for path in paths)
    assert set(CODECS) <= set(re.findall(r'"kind": "(\w+)"', manifests))


def test_released_models_can_still_be_updated():
    for path in FIXTURES.glob("format-*/*.json"):
        expected = json.loads(path.read_text())
        if "updated" in expected:
            rows = pd.DataFrame(expected["rows"]).dropna()
            updated = dn.load(path.with_suffix(".model")).update(rows, expected["classes"][:1] * len(rows))
            assert_close(updated.predict_proba(rows), expected["updated"])


def test_the_version_is_the_distributions():
    assert dn.__version__ == version("discrimen")


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-*/*.model")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_released_model_files_open_whole(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), dn.load(path)
    rows = pd.DataFrame(expected["rows"])
    assert [(type(c), c) for c in model.classes_.tolist()] == [(type(c), c) for c in expected["classes"]]
    assert model.describe() == expected["description"]
    assert_close(model.predict_proba(rows), expected["probabilities"])
    assert_close(model.scores(rows), expected["scores"])
    assert_close(model.typicality(rows), expected["typicality"])
