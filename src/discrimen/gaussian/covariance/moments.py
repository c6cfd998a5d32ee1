"""All that a Gaussian fit needs of the rows: weight, mean and centred scatter per class."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, TypeAlias

import numpy as np

from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter, Scatter, total
from discrimen.kernels.moment_sums import class_moments
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import EPSILON, Floats, Indices, Labels, block_rows
from discrimen.rows.cells import refuse_cell
from discrimen.rows.coded import union_levels
from discrimen.rows.limits import check_memory, check_size
from discrimen.rows.rows import Rows, merge_all

Form: TypeAlias = Literal["diagonal", "pooled", "per_class"]

# Columns within this many powers of ten of 1 can be squared and summed as they are.
_SAFE_DIGITS = 100
# Past this size, float32's rounding would swallow the steps of an exact count.
_SMALL_SINGLE = 2**16


@dataclass(frozen=True)
class Moments:
    """Moments of the classes that have any weight. They merge by label, and the empty value merges too."""

    form: Form
    classes: Labels
    weight: Floats  # (n_classes,)
    mean: Floats  # (n_classes, n_features)
    # One per class, or a single one in the pooled form. They are of X / unit, so they never overflow.
    scatters: tuple[Scatter, ...]
    unit: Floats  # (n_features,) powers of two
    rounding: Floats  # (n_features,) the relative rounding of the input

    @classmethod
    def of(cls, rows: Rows, form: Form, *, roots: bool = False) -> "Moments":
        """Summarise rows. Scatters are kept as roots when asked, and whenever the rows are wide."""
        n_rows, n_features = rows.numbers.shape
        check_size(len(rows.labels.levels), n_features)
        if form != "diagonal" and n_rows > n_features:
            check_memory(1 if form == "pooled" else len(rows.labels.levels), n_features)
        roots = form != "diagonal" and (roots or n_rows <= n_features)
        with np.errstate(all="ignore"):
            moments = _accumulate(rows, form, roots, unit=None)
            if not moments._in_safe_range():
                moments = _accumulate(rows, form, roots, unit=_column_units(rows.numbers))
        return moments

    @cached_property
    def within(self) -> Scatter:
        """The scatter summed over classes."""
        return total(self.scatters)

    @cached_property
    def within_squares(self) -> Floats:
        """The diagonal of `within`, without the cost of the rest."""
        return reduce(np.add, (scatter.diagonal() for scatter in self.scatters))

    @property
    def is_dense(self) -> bool:
        """Whether `within` is a whole matrix."""
        return any(isinstance(scatter, DenseScatter) for scatter in self.scatters)

    @property
    def shares(self) -> Floats:
        return self.weight / self.weight.sum()

    def in_units(self, unit: Floats) -> "Moments":
        if np.array_equal(unit, self.unit):
            return self
        return replace(self, scatters=tuple(s.stretch(self.unit / unit) for s in self.scatters), unit=unit)

    def merge(self, other: "Moments") -> "Moments":
        if not len(self.classes) or not len(other.classes):
            return self if len(self.classes) else other
        classes, mine, theirs = union_levels(self.classes, other.classes)
        check_size(len(classes), len(self.unit))
        unit = _common_unit(self, other)
        weights = np.zeros((2, len(classes)))
        weights[0, mine] = self.weight
        weights[1, theirs] = other.weight
        # A class absent from one side takes the other's mean there, which makes its step exactly zero.
        means = np.zeros((2, len(classes), len(unit)))
        means[:, theirs] = other.mean
        means[:, mine] = self.mean
        means[1, theirs] = other.mean

        weight = weights.sum(axis=0)
        step = means[1] - means[0]
        share = weights[1] / weight
        mean = means[0] + step * share[:, None]
        between = step / unit * np.sqrt(weights[0] * share)[:, None]
        shared = weights.all(axis=0)

        first = self.in_units(unit).scatters
        second = other.in_units(unit).scatters
        if self.form == "pooled":
            groups = [[*first, *second, RootScatter(between[shared])]]
        else:
            groups = [[] for _ in classes]
            for k, scatter in zip([*mine, *theirs], [*first, *second], strict=True):
                groups[k].append(scatter)
            for k in np.flatnonzero(shared):
                groups[k].append(RootScatter(between[k : k + 1]))
        rounding = np.minimum(self.rounding, other.rounding)
        return Moments(self.form, classes, weight, mean, tuple(map(total, groups)), unit, rounding)

    def _magnitude(self) -> Floats:
        """The size of the values in each column, in the moments' units."""
        return np.abs(self.mean).max(axis=0) / self.unit + np.sqrt(self.within_squares / self.weight.sum())

    def _in_safe_range(self) -> bool:
        if not len(self.classes):
            return True
        size = self._magnitude()
        return bool((np.abs(np.log10(size[size != 0])) < _SAFE_DIGITS).all())


def _common_unit(first: Moments, second: Moments) -> Floats:
    """The larger unit of each column, unless its side holds nothing but zeros there."""
    if np.array_equal(first.unit, second.unit):
        return first.unit
    unit = np.maximum(first.unit * (first._magnitude() > 0), second.unit * (second._magnitude() > 0))
    return np.where(unit > 0, unit, first.unit)


def _column_units(numbers: Floats) -> Floats:
    largest = np.maximum(numbers.max(axis=0).astype(np.float64), -numbers.min(axis=0).astype(np.float64))
    if not np.isfinite(largest).all():
        column = int(np.isfinite(largest).argmin())
        row = int(np.isfinite(numbers[:, column]).argmin())
        raise refuse_cell(row, column, numbers[row, column])
    # The greatest power of two that is at most the largest value. Dividing by it rounds nothing.
    _, exponents = np.frexp(largest)
    return np.where(largest > 0, np.ldexp(0.5, exponents), 1.0)


def _accumulate(rows: Rows, form: Form, roots: bool, unit: Floats | None) -> Moments:
    """The moments in the given units, or in those that the rows come in."""
    n_rows, n_features = rows.numbers.shape
    # Blocks bound the copies that roots and units need, and are tall enough for merging them to cost little.
    step = max(8 * block_rows(n_features), 8 * n_features, 64 * len(rows.labels.levels))
    is_copied = roots or unit is not None
    if n_rows <= step or not is_copied:
        return _chunk_moments(rows, form, roots, unit)
    blocks = (rows.take(block) for block in row_blocks(n_rows, step))
    return merge_all(_chunk_moments(block, form, roots, unit) for block in blocks)


def _chunk_moments(rows: Rows, form: Form, roots: bool, unit: Floats | None) -> Moments:
    numbers = rows.numbers
    rounding = _rounding(numbers, look=roots)
    if unit is None:
        unit = np.ones(numbers.shape[1])
    else:
        rows = replace(rows, numbers=numbers / unit)
    weight, mean, scatters = _as_roots(rows, form) if roots else _as_products(rows, form)
    present = weight > 0
    if form != "pooled":
        scatters = [scatter for scatter, kept in zip(scatters, present, strict=True) if kept]
    classes = rows.labels.levels[present]
    return Moments(form, classes, weight[present], mean[present] * unit, tuple(scatters), unit, rounding)


def _rounding(numbers: Floats, look: bool) -> Floats:
    """By the type, or on a `look` also by the values: frames and files widen their float32 columns."""
    by_type = max(float(np.finfo(numbers.dtype).eps), EPSILON) if numbers.dtype.kind == "f" else EPSILON
    single = np.zeros(numbers.shape[1], dtype=bool)
    if look and numbers.dtype == np.float64:
        narrowed = numbers.astype(np.float32)
        single = ((narrowed == numbers) & (np.abs(narrowed) < _SMALL_SINGLE)).all(axis=0)
    return np.where(single, np.finfo(np.float32).eps, np.float64(by_type))


def _as_products(rows: Rows, form: Form) -> tuple[Floats, Floats, list[Scatter]]:
    """Each class's weight and mean, and the scatters as diagonals or matrices."""
    levels, codes = rows.labels
    weight, mean, scatters = class_moments(rows.numbers, codes, len(levels), rows.weights, form)
    shape = DiagonalScatter if form == "diagonal" else DenseScatter
    return weight, mean, [shape(scatter) for scatter in scatters]


def _as_roots(rows: Rows, form: Form) -> tuple[Floats, Floats, list[Scatter]]:
    """The same with each scatter as its root: the centred rows, or a triangle if that is smaller."""
    levels, codes = rows.labels
    weight, mean, _ = class_moments(rows.numbers, codes, len(levels), rows.weights, "diagonal")
    # NumPy sorts short codes by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(len(levels))), kind="stable")
    counts = np.bincount(codes, minlength=len(levels))

    def centred(k: int, end: int) -> Floats:
        members = order[end - counts[k] : end]
        values = _gather(rows.numbers, members)
        values -= mean[k]
        if rows.weights is not None:
            values *= np.sqrt(rows.weights[members])[:, None]
        return values

    by_class = map(centred, range(len(levels)), np.cumsum(counts))
    if form == "pooled":
        no_rows = mean[:0]  # gives the width, even if there is no class
        all_centred = np.concatenate([no_rows, *by_class])
        # The total of one root is that root, reduced to a triangle if it is tall.
        return weight, mean, [total([RootScatter(all_centred)])]
    return weight, mean, [total([RootScatter(root)]) for root in by_class]


def _gather(numbers: Floats, rows: Indices) -> Floats:
    """A float64 copy of some rows, taken along the way the cells lie in memory."""
    taken = numbers.T.take(rows, axis=1).T if numbers.flags.f_contiguous else numbers[rows]
    return taken.astype(np.float64, copy=False)
