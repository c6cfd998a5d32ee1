"""Free text as evidence: logistic regression on its hashed terms, weighted by inverse document frequency.

The fit is Nesterov's accelerated gradient descent. Stopping it early does what a ridge penalty would, and
every fold descends at once, so the out-of-fold loss says when to stop at the cost of a single fit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.posterior import log_softmax
from discrimen.classifier.words import READ_LETTERS, Bags, Words, find_terms
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.features import Features
from discrimen.errors import listing, warn

_POWER_STEPS = 8


def learn_words(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    if members := [found for name in table.features.texts if (found := _member(table, name))]:
        yield members


def without_idle_texts(table: Screened, stack: Stacking) -> Features:
    """A column that looked like free text, but whose words the stack does not use, need not be read."""
    features = table.features
    used = [*table.informative, *(m.scorer.column for m in stack.members if isinstance(m.scorer, Words))]
    idle = [name for name in features.texts if features.columns.index(name) not in used]
    if idle:
        warn(f"Left out as an identifier, or as free text whose words predict nothing: {listing(idle)}.")
    return replace(features, unused=(*features.unused, *idle))


def _member(table: Screened, name: str) -> Member | None:
    """None if the column's words predict nothing."""
    cells, cases, column = table.cells, table.cases, table.features.columns.index(name)
    codes, weights = cases.codes, cases.rows.frequencies
    text = cells.categories[column - cells.numbers.shape[1]]
    priors = np.bincount(codes, weights) / weights.sum()
    rows = _within_budget(text, cases.keys)[: settings.MOST_WORD_SCORES // len(priors)]
    texts, text_of = text.take(rows).compact()
    terms, rarity, matrix = _term_matrix(texts.tolist(), settings.MOST_TERM_CELLS // len(priors))
    if not len(terms) or not cases.splits.n_folds:
        return None
    folds = list(cases.splits)
    # A column for each fold, and one for the final model, which sees every row.
    seen, judged = np.zeros((2, len(codes), len(folds) + 1))
    for fold, (fit, judge) in enumerate([*folds, (np.arange(len(codes)), np.arange(0))]):
        seen[fit, fold], judged[judge, fold] = weights[fit], weights[judge]
    found = _descend(matrix[text_of], codes[rows], priors, seen[rows], judged[rows])
    if found is None:
        return None
    *by_fold, final = (Words(column, terms, each[:-1] * rarity[:, None], each[-1]) for each in found)
    scores = np.zeros((len(codes), len(priors)))
    for words, (_, judge) in zip(by_fold, folds, strict=True):
        at = np.intersect1d(judge, table.held.positions)
        scores[at] = words.log_likelihoods(cells.take(at))

    def rescore(cells: Cells, positions: Indices) -> Floats:
        return np.where(cells.is_empty(column)[:, None], 0, scores[positions])

    return Member(final, scores[table.held.positions], (f"the words of {name!r}",), rescore=rescore)


def _within_budget(text: Coded, keys: Any) -> Indices:
    """The rows that have a text, or a random part of them if the texts are long."""
    rows = np.flatnonzero(text.codes != MISSING)
    rows = rows[np.argsort(keys[rows])]
    lengths = np.array([min(len(str(level)), READ_LETTERS) for level in text.levels.tolist()], np.intp)
    return rows[np.cumsum(lengths[text.codes[rows]]) <= settings.MOST_LETTERS]


def _term_matrix(texts: list[object], most_terms: int) -> tuple[Indices, Floats, Any]:
    """The commonest terms that two texts share, their inverse document frequencies, and texts × terms."""
    from scipy import sparse

    blocks = [(block.stop - block.start, bags) for block, bags in Bags.by_blocks(texts)]
    terms, counts = np.unique(np.concatenate([bags.terms for _, bags in blocks]), return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most_terms, (counts > 1).sum())])
    terms, rarity, parts = terms[kept], np.log(len(texts) / counts[kept]) + 1, []
    if not len(terms):
        return terms, rarity, None
    for n_texts, bags in blocks:
        is_known, found = find_terms(terms, bags.terms)
        values = bags.values[is_known] * rarity[found]
        parts.append(
            sparse.csr_array((values, (bags.texts[is_known], found)), (n_texts, len(terms)), np.float32)
        )
    return terms, rarity, sparse.vstack(parts, "csr")


def _descend(matrix: Any, codes: Indices, priors: Floats, seen: Floats, judged: Floats) -> Floats | None:
    """(n_folds, n_terms + 1, n_classes − 1) coefficients against the first class, with the intercepts last.

    `seen` and `judged` are the rows' weights in each fold. Classes are treated alike by working in an
    orthonormal basis of their contrasts, where the loss has a curvature of at most ½.
    """
    from scipy.linalg import helmert

    (n_rows, n_terms), n_folds, basis = matrix.shape, seen.shape[1], helmert(len(priors))
    design = _Design.of(matrix, seen[:, -1])
    indicators = np.arange(len(priors)) == codes[:, None, None]
    now = ahead = np.zeros((n_terms + 1, n_folds * len(basis)), np.float32)
    best, least, patience = None, math.inf, 0
    for step in range(settings.MOST_DESCENT_STEPS):
        scores = design.times(ahead).reshape(-1, len(basis)) @ basis
        logs = log_softmax(np.asfortranarray(scores) + np.log(priors)).reshape(n_rows, n_folds, -1)
        loss = -float((logs[np.arange(n_rows), :, codes] * judged).sum())
        if loss < least:
            best, patience = ahead if step else None, 0
        if (patience := patience + (loss > least * (1 - 1e-4))) > 3:
            break
        least = min(least, loss)
        residuals = ((indicators - np.exp(logs)) * seen[:, :, None]).reshape(-1, len(priors)) @ basis.T
        moved = ahead + design.transposed_times(residuals.reshape(n_rows, -1)) * np.float32(2 / design.top)
        now, ahead = moved, moved + np.float32(step / (step + 3)) * (moved - now)
    if best is None:
        return None
    plain = design.uncentred(best).reshape(n_terms + 1, n_folds, -1).transpose(1, 0, 2)
    return plain @ (basis[:, 1:] - basis[:, :1])


class _Design(NamedTuple):
    """A sparse matrix, centred without losing its zeros, and with a column for the intercept."""

    matrix: Any
    mean: Floats
    constant: float  # the intercept's column, which is as stiff as the stiffest direction of the others
    top: float  # the largest eigenvalue of the weighted cross products

    @classmethod
    def of(cls, matrix: Any, weights: Floats) -> "_Design":
        design = cls(matrix, (weights @ matrix / weights.sum()).astype(np.float32), 0.0, 1.0)
        direction = np.random.default_rng(0).normal(size=(matrix.shape[1] + 1, 1)).astype(np.float32)
        for _ in range(_POWER_STEPS):
            direction = design.transposed_times(weights[:, None] * design.times(direction))
            direction /= (top := max(math.sqrt(np.square(direction).sum()), 1e-12))
        return design._replace(constant=math.sqrt(top / weights.sum()), top=top)

    def uncentred(self, coefficients: Floats) -> Floats:
        return np.vstack([coefficients[:-1], self._intercepts(coefficients)])

    def times(self, coefficients: Floats) -> Floats:
        return self.matrix @ coefficients[:-1] + self._intercepts(coefficients)

    def transposed_times(self, residuals: Floats) -> Floats:
        totals, products = residuals.sum(axis=0), self.matrix.T @ residuals.astype(np.float32)
        return np.vstack([products - np.outer(self.mean, totals), self.constant * totals], dtype=np.float32)

    def _intercepts(self, coefficients: Floats) -> Floats:
        return self.constant * coefficients[-1] - np.einsum("i,ij->j", self.mean, coefficients[:-1])
