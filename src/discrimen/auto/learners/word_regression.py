"""Free text as evidence: logistic regression on its hashed terms, weighted by inverse document frequency.

The fit is Nesterov's accelerated gradient descent. Stopping it early does what a ridge penalty would, and
every fold descends at once, so the out-of-fold loss says when to stop at the cost of a single fit.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.posterior import log_softmax
from discrimen.classifier.words import LONGEST_TEXT, Bags, Words, texts_of, too_long
from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.table.schema import Schema

_POWER_STEPS = 8  # of the power method, which finds the step size


def learn_words(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """One offer, with a member for each column whose words predict something."""
    found = (_member(table, name) for name in table.features.texts)
    members = [member for member in found if member is not None]
    if members:
        yield members


def without_idle_texts(table: Screened, stack: Stacking) -> Schema:
    """A column that looked like free text, but whose words the stack does not use, need not be read."""
    features = table.features
    used = set(table.informative.tolist())
    used |= {member.scorer.column for member in stack.members if isinstance(member.scorer, Words)}
    idle = [name for name in features.texts if features.columns.index(name) not in used]
    if idle:
        warn(f"Left out as an identifier, or as free text whose words predict nothing: {listing(idle)}.")
    return features.with_unused(idle)


def _member(table: Screened, name: str) -> Member | None:
    """None if the column's words predict nothing."""
    cases = table.cases
    column = table.features.columns.index(name)
    text = table.cells.categories[column - table.features.n_numeric]
    weights = cases.rows.frequencies
    priors = np.bincount(cases.codes, weights) / weights.sum()

    rows = _within_budget(name, text, cases)[: settings.MOST_WORD_SCORES // len(priors)]
    if not len(rows) or not cases.splits.n_folds:
        return None
    vocabulary = _Vocabulary.of(text.take(rows), cases.take(rows), settings.MOST_TERM_CELLS // len(priors))
    if not len(vocabulary.terms):
        return None

    # A column of weights for each fold, and one for the final model, which sees every row.
    folds = list(cases.splits)
    fitted_weights = np.zeros((len(weights), len(folds) + 1))
    judged_weights = np.zeros_like(fitted_weights)
    for fold, (fitted, judged) in enumerate(folds):
        fitted_weights[fitted, fold] = weights[fitted]
        judged_weights[judged, fold] = weights[judged]
    fitted_weights[:, -1] = weights
    fits = _descend(vocabulary.matrix, cases.codes[rows], priors, fitted_weights[rows], judged_weights[rows])
    if fits is None:
        return None
    *by_fold, final = (
        Words(column, vocabulary.terms, fit[:-1] * vocabulary.idf[:, None], fit[-1]) for fit in fits
    )

    scores = np.zeros((len(weights), len(priors)))
    for words, (_, judged) in zip(by_fold, folds, strict=True):
        held_out = np.intersect1d(judged, table.held.positions)
        scores[held_out] = words.log_likelihoods(table.cells.take(held_out))

    def rescore(cells: Cells, positions: Indices) -> Floats:
        return np.where(cells.is_empty(column)[:, None], 0, scores[positions])

    return Member(final, scores[table.held.positions], (f"the words of {name!r}",), rescore=rescore)


def _within_budget(name: str, text: Coded, cases: Cases) -> Indices:
    """The rows that have a text, or a random part of them if the texts are long."""
    lengths = np.array([len(str(level)) for level in text.levels.tolist()], np.intp)
    if lengths.max() > LONGEST_TEXT:
        raise InputError(f"Column {name!r} {too_long(text.levels[lengths.argmax()])}")
    rows = np.flatnonzero(text.codes != MISSING)
    rows = rows[np.argsort(cases.keys[rows])]
    return rows[np.cumsum(lengths[text.codes[rows]]) <= settings.MOST_LETTERS]


class _Vocabulary(NamedTuple):
    terms: Indices  # (n_terms,) ascending hashes
    idf: Floats  # (n_terms,) inverse document frequencies
    matrix: Any  # sparse (n_rows, n_terms), with the idf multiplied in

    @classmethod
    def of(cls, text: Coded, cases: Cases, most_terms: int) -> "_Vocabulary":
        """The commonest terms among those that five cases share. A rarer one could be someone's name."""
        from scipy import sparse

        text = text.compact()
        terms, by_text = _all_terms(texts_of(text))
        n_texts = np.bincount(by_text.indices, minlength=len(terms))

        # Count cases and not texts, since one person may have written many.
        _, first_rows, case_of_row = np.unique(cases.case_ids, return_index=True, return_inverse=True)
        texts_of_cases = sparse.csr_array((np.ones(len(text.codes), np.float32), (case_of_row, text.codes)))
        n_cases = cases.n_cases[first_rows] @ (texts_of_cases @ by_text).sign()
        shared = np.flatnonzero(n_cases >= settings.FEWEST_SHARING)
        kept = np.sort(shared[np.argsort(-n_cases[shared], kind="stable")[:most_terms]])

        idf = np.log(len(text.levels) / n_texts[kept]) + 1
        weighted = by_text[:, kept]
        weighted.data *= idf[weighted.indices]
        return cls(terms[kept], idf, weighted[text.codes])


def _all_terms(texts: Sequence[str]) -> tuple[Indices, Any]:
    """The ascending hashes of all their terms, and a sparse (n_texts, n_terms) matrix of their values."""
    from scipy import sparse

    blocks = [bags._replace(texts=bags.texts + block.start) for block, bags in Bags.by_blocks(texts)]
    bags = Bags(*map(np.concatenate, zip(*blocks, strict=True)))
    terms, term_of = np.unique(bags.terms, return_inverse=True)
    return terms, sparse.csr_array((bags.values, (bags.texts, term_of)), (len(texts), len(terms)), np.float32)


def _descend(matrix: Any, codes: Indices, priors: Floats, fitted: Floats, judged: Floats) -> Floats | None:
    """(n_folds, n_terms + 1, n_classes − 1) coefficients against the first class, with the intercepts last.

    `fitted` and `judged` are the rows' weights in each fold. It returns None if no step beats the priors.
    Classes are treated alike by working in an orthonormal basis of their contrasts, where the loss has a
    curvature of at most ½.
    """
    from scipy.linalg import helmert

    n_rows, n_terms = matrix.shape
    n_folds = fitted.shape[1]
    n_classes = len(priors)
    basis = helmert(n_classes)
    design = _Design.of(matrix, fitted[:, -1])
    step_size = np.float32(2 / design.largest_eigenvalue)
    is_true_class = np.arange(n_classes) == codes[:, None, None]

    coefficients = np.zeros((n_terms + 1, n_folds * len(basis)), np.float32)
    ahead = coefficients  # where the momentum leads, and the gradient is taken
    best = None
    least_loss = math.inf
    n_idle_steps = 0
    for step in range(settings.MOST_DESCENT_STEPS):
        scores = design.times(ahead).reshape(-1, len(basis)) @ basis
        logs = log_softmax(np.asfortranarray(scores) + np.log(priors)).reshape(n_rows, n_folds, n_classes)
        loss = -float((logs[np.arange(n_rows), :, codes] * judged).sum())
        if loss < least_loss:
            best = ahead if step else None
            n_idle_steps = 0
        if loss > least_loss * (1 - 1e-4):
            n_idle_steps += 1
        if n_idle_steps > settings.WORD_PATIENCE:
            break
        least_loss = min(least_loss, loss)

        residuals = ((is_true_class - np.exp(logs)) * fitted[:, :, None]).reshape(-1, n_classes) @ basis.T
        moved = ahead + design.transposed_times(residuals.reshape(n_rows, -1)) * step_size
        ahead = moved + np.float32(step / (step + 3)) * (moved - coefficients)
        coefficients = moved
    if best is None:
        return None
    by_fold = design.uncentred(best).reshape(n_terms + 1, n_folds, -1).transpose(1, 0, 2)
    return by_fold @ (basis[:, 1:] - basis[:, :1])


class _Design(NamedTuple):
    """A sparse matrix, centred without losing its zeros, and with a column for the intercept."""

    matrix: Any
    mean: Floats
    constant: float  # the intercept's column, which is as stiff as the stiffest direction of the others
    largest_eigenvalue: float  # of the weighted cross products

    @classmethod
    def of(cls, matrix: Any, weights: Floats) -> "_Design":
        mean = (weights @ matrix / weights.sum()).astype(np.float32)
        without_intercept = cls(matrix, mean, 0.0, 1.0)
        direction = np.random.default_rng(0).normal(size=(matrix.shape[1] + 1, 1)).astype(np.float32)
        for _ in range(_POWER_STEPS):
            projected = without_intercept.times(direction)
            direction = without_intercept.transposed_times(weights[:, None] * projected)
            eigenvalue = max(math.sqrt(np.square(direction).sum()), 1e-12)
            direction /= eigenvalue
        return cls(matrix, mean, math.sqrt(eigenvalue / weights.sum()), eigenvalue)

    def uncentred(self, coefficients: Floats) -> Floats:
        """The coefficients that give the same scores from the matrix as it is, and a column of ones."""
        return np.vstack([coefficients[:-1], self._intercepts(coefficients)])

    def times(self, coefficients: Floats) -> Floats:
        return self.matrix @ coefficients[:-1] + self._intercepts(coefficients)

    def transposed_times(self, residuals: Floats) -> Floats:
        totals = residuals.sum(axis=0)
        products = self.matrix.T @ residuals.astype(np.float32)
        return np.vstack([products - np.outer(self.mean, totals), self.constant * totals], dtype=np.float32)

    def _intercepts(self, coefficients: Floats) -> Floats:
        return self.constant * coefficients[-1] - np.einsum("i,ij->j", self.mean, coefficients[:-1])
