"""A table of another classifier's scores or probabilities, with one column per class."""

from collections.abc import Collection

import numpy as np

from discrimen.bayes.posterior import posterior
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import read_probabilities
from discrimen.cli.display.messages import say
from discrimen.cli.display.results import PREDICTED, PROBABILITY_OF
from discrimen.cli.flags.files import Holds
from discrimen.cli.flags.lists import class_priors
from discrimen.data.arrays import Floats, Labels
from discrimen.data.coded import encode
from discrimen.data.target import are_integers, as_integers, row_counters
from discrimen.errors import InputError, listing, warn
from discrimen.io.tables import Table


class ScoreTable:
    """`columns` are those of `table` that are not `others`, in the order of their sorted `classes`."""

    def __init__(
        self,
        table: Table,
        holds: Holds,
        others: Collection[str],
        priors: str | None,
        training_priors: str | None,
    ) -> None:
        self.classes, self.columns = _class_columns(table, others)
        self._holds, self._is_checked = holds, False
        self._priors = _priors_to_add(holds, self.classes, priors, training_priors)

    def posteriors(self, values: Floats) -> Floats:
        if self._holds == Holds.PROBABILITIES:
            probabilities = read_probabilities(values)
            return probabilities if self._priors is None else posterior(log_of(probabilities), self._priors)
        if not self._is_checked:
            self._question_scores(values)
            self._is_checked = True
        return posterior(values, self._priors)

    def _question_scores(self, values: Floats) -> None:
        """Any numbers are valid scores, so the usual mistakes would otherwise pass in silence."""
        if (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=0.02):
            warn("These scores sum to 1 in each row. If they are probabilities, pass --from probabilities.")
        if counters := row_counters(self.columns, values):
            warn(f"Column {listing(counters)} counts the rows, yet is read as a class. Pass it to --keep.")


def _class_columns(table: Table, others: Collection[str]) -> tuple[Labels, list[str]]:
    columns = names = [name for name in table.columns if name not in others]
    ours = [name for name in columns if name.startswith(PROBABILITY_OF)]
    if PREDICTED in table.columns and ours:  # as predict writes it
        columns, names = ours, [name.removeprefix(PROBABILITY_OF) for name in ours]
    if texts := [name for name in columns if not table.is_numeric(name)]:
        raise InputError(
            f"{table.name}: column {listing(texts)} holds text, not a number for a class. "
            "Pass it to --keep or --ignore."
        )
    if len(columns) < 2:
        raise InputError(
            f"{table.name} needs a column for each of two or more classes, and has {len(columns)}. "
            "Beside a lone column of log odds put one of zeros; beside a lone probability p, put 1 − p."
        )
    labels = encode(np.array(names))
    classes, codes = as_integers(labels) if are_integers(labels) else labels
    return classes, [columns[at] for at in codes.argsort()]


def _priors_to_add(holds: Holds, classes: Labels, new: str | None, old: str | None) -> Floats | None:
    if new is None:
        if old is not None:
            raise InputError("--training-priors changes nothing alone. Give the new ones with --priors.")
        return None
    priors = class_priors(new, classes)
    if old is None:
        if holds == Holds.PROBABILITIES:
            raise InputError(
                "Probabilities already hold priors, so --priors would count them twice. Give the ones to "
                "replace, usually each class's share of the training rows, with --training-priors."
            )
        say(
            "Priors are added as logs. If the scores already hold some, as logits do, pass --training-priors."
        )
        return priors
    held = class_priors(old, classes, "--training-priors")
    if not held.all():
        raise InputError("--training-priors holds a zero, which cannot be undone. Give positive ones.")
    ratios: Floats = priors / held / (priors / held).sum()
    return ratios
