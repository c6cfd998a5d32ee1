import warnings

import pytest

from discrimen.errors import DiscrimenWarning
from discrimen.table.schema import Schema
from discrimen.table.spelling import warn_about_spelling


@pytest.mark.parametrize(
    "labels",
    [["Setosa", "setosa."], ["1", "1.0"], ["A1", "\uff21\uff11"], ["\uff76\uff9e\uff7d", "\u30ac\u30b9"]],
)
def test_labels_that_look_alike_get_a_warning(labels):
    with pytest.warns(DiscrimenWarning, match="differ only"):
        warn_about_spelling(labels, Schema.unnamed(1))


def test_a_class_that_looks_like_a_gap_gets_a_warning():
    with pytest.warns(DiscrimenWarning, match="Kept 'NA'") as caught:
        warn_about_spelling(["NA", "EU"], Schema.unnamed(1))
    assert "--missing NA" in caught[0].message.in_flags()


def test_signs_make_labels_different():
    labels = ["A+", "A-", "A", "-1", "1", "1.5", "15", "+", "<=50K", ">50K", "x²", "x2", "1/11/13", "11/1/13"]
    with warnings.catch_warnings(action="error"):
        warn_about_spelling(labels, Schema.unnamed(1))
