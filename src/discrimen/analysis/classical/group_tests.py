"""Tests where rows come in groups. Their cases are the means of each group's rows of each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from discrimen.errors import InputError
from discrimen.gaussian.fitting.groups import GroupMeans, group_codes, set_averages
from discrimen.rows.arrays import EPSILON, Floats, Indices, Mask
from discrimen.rows.rows import Source


@dataclass(frozen=True)
class GroupTests(GroupMeans):
    """Group means, with the analyses of variance that take them as cases."""

    @classmethod
    def in_units(cls, source: Source, unit: Floats) -> Self:
        """Of a whole source, in units that can be squared."""
        return cls.of_source(source, lambda rows: rows.numbers / unit)

    @property
    def note(self) -> str:
        note = (
            f"The tests take as their cases {len(self.rows):,} means, each of one group's rows of one class."
        )
        if self._blocked_design is not None:
            note += " They compare classes within groups."
        return note

    @property
    def error_freedom(self) -> float:
        n_blocks = 1 if self._blocked_design is None else int(group_codes(self.rows).max()) + 1
        return len(self.rows) - n_blocks - (len(self.rows.labels.levels) - 1.0)

    @cached_property
    def is_testable(self) -> Mask:
        """Not a column such as the number of a visit, or an age among pairs, in which no two cases differ."""
        means = self.rows.numbers
        effects, errors = self._parts(means, np.ones((len(means), 1)))
        whole = self.squares + ((means - means[0]) ** 2).sum(axis=0)
        return (effects**2).sum(axis=0) + (errors**2).sum(axis=0) > EPSILON * whole

    def explained_odds(self) -> Floats:
        """Each feature's squares between classes over those within."""
        effects, errors = self._parts(self.rows.numbers, self._variances())
        with np.errstate(all="ignore"):
            return np.where(self.is_testable, (effects**2).sum(axis=0) / (errors**2).sum(axis=0), np.nan)

    def eigenvalues(self, columns: Indices) -> Floats:
        """Of W⁻¹B for some testable columns, largest first."""
        if 0 < len(columns) <= self.error_freedom:
            variances = self._variances()[:, columns].mean(axis=1, keepdims=True)
            effects, errors = self._parts(self.rows.numbers[:, columns], variances)
            scale = np.linalg.norm(errors, axis=0) + np.linalg.norm(effects, axis=0)
            _, lengths, axes = np.linalg.svd(errors / scale, full_matrices=False)
            if lengths[-1] > 1e-10:
                # In coordinates where W is I, the eigenvalues are the effects' squared singular values.
                whitened_effects = (effects / scale) @ axes.T / lengths
                roots = np.linalg.svd(whitened_effects, compute_uv=False)
                return roots[: len(self.rows.labels.levels) - 1] ** 2
        raise InputError(f"The groups are too few, or too alike, to test {len(columns):,} features at once.")

    def _variances(self) -> Floats:
        """Of each mean of each feature, scaled to average 1 down each column.

        A mean of m rows varies by between + within / m, and both are estimated by their moments.
        """
        sizes = self.rows.frequencies[:, None]
        classes, codes = self.rows.labels
        errors = self.rows.numbers - set_averages(self.rows.numbers, np.ones_like(sizes), codes)
        within = self.squares / max(self.freedom, 1)
        of_means = (errors**2).sum(axis=0) / max(len(sizes) - len(classes), 1)
        between = of_means - within * (1 / sizes).mean()
        variances = between.clip(min=0) + within / sizes
        variances[variances == 0] = 1
        return variances / variances.mean(axis=0)

    @cached_property
    def _blocked_design(self) -> Floats | None:
        """Where most groups hold several classes, an orthonormal basis of class contrasts within groups."""
        classes, codes = self.rows.labels
        groups = group_codes(self.rows)
        if (np.bincount(groups) > 1).mean() <= 0.5:
            return None
        indicators = (codes[:, None] == np.arange(1, len(classes))).astype(np.float64)
        contrasts = indicators - set_averages(indicators, np.ones((len(codes), 1)), groups)
        basis, lengths, _ = np.linalg.svd(contrasts, full_matrices=False)
        # Some classes may never meet, even by way of others.
        return basis if lengths[-1] > 1e-6 else None

    def _parts(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """What the classes explain and what is left, by randomised blocks or by weighted least squares."""
        means = means - means[0]
        basis = self._blocked_design
        if basis is not None:
            within = means - set_averages(means, np.ones((len(means), 1)), group_codes(self.rows))
            return basis.T @ within, within - basis @ (basis.T @ within)
        fitted = set_averages(means, 1 / variances, self.rows.labels.codes)
        overall = set_averages(means, 1 / variances, np.zeros(len(means), np.intp))
        return (fitted - overall) / np.sqrt(variances), (means - fitted) / np.sqrt(variances)


def design_effects(source: Source) -> dict[object, float]:
    """For each class, how many rows are worth one case if those of a group are all alike (Kish)."""
    means = GroupMeans.of_source(source, lambda rows: rows.numbers[:, :0])
    return dict(zip(means.rows.labels.levels.tolist(), means.usual_sizes, strict=True))
