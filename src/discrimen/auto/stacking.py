"""Stacking: the weights under which members' out-of-fold scores add up best, and the rule for keeping one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import HeldOut
from discrimen.auto.learners.learner import Member
from discrimen.bayes.logistic import LogisticFit, fit_logistic
from discrimen.data.arrays import Floats, Indices

_NEGLIGIBLE_WEIGHT = 0.005


@dataclass(frozen=True)
class Stacking:
    """The members kept so far. Their sum is judged on the held-out cases that all of them can judge."""

    held: HeldOut
    members: tuple[Member, ...]
    weights: Floats  # (n_members,)
    offsets: Floats  # (n_classes,)
    fallback: Floats  # (n_members,) the weights before any flexible member joined

    @classmethod
    def empty(cls, held: HeldOut) -> "Stacking":
        return cls(held, (), np.empty(0), np.zeros(len(held.log_priors)), np.empty(0))

    def offered(self, members: Sequence[Member]) -> "Stacking":
        """With these members too, if they are the first or gain enough."""
        if not self.members:
            ones = np.ones(len(members))
            return replace(self, members=tuple(members), weights=ones, fallback=ones)
        joined, gain = self._joined(members)
        return joined._pruned() if gain > settings.LEAST_GAIN else self

    def gain(self, members: Sequence[Member]) -> float:
        """The held-out log loss that some members would save."""
        return self._joined(members)[1]

    @property
    def judged(self) -> Indices:
        return np.flatnonzero(~np.any([np.isnan(member.scores[:, 0]) for member in self.members], axis=0))

    @property
    def scores(self) -> Floats:
        """(n_held_out, n_classes) out-of-fold log likelihoods."""
        total: Floats = np.tensordot(self.weights, [member.scores for member in self.members], 1)
        return total + self.offsets

    @property
    def inflexible(self) -> "Stacking":
        """As it was before any flexible member joined."""
        members = tuple(member for member in self.members if not member.is_flexible)
        weights = self.fallback[: len(members)]
        return Stacking(self.held, members, weights, 0 * self.offsets, weights)

    def notes(self) -> Iterator[str]:
        yield "Automatic: a stack of the learners that best predicted rows held out of their fit."
        for member, weight in zip(self.members, self.weights, strict=True):
            name, *sentences = member.notes
            role = f"Weight {weight:.2f}" if weight else "Only for rows that lack columns"
            yield from (f"{role}: {name}.", *sentences)

    def _joined(self, members: Sequence[Member]) -> tuple["Stacking", float]:
        both = replace(self, members=(*self.members, *members))
        at, is_flexible = both.judged, members[0].is_flexible
        held, scores = self.held.take(at), np.array([member.scores[at] for member in both.members])
        has_offsets = is_flexible or self.offsets.any()

        def weighed(usual: Floats) -> LogisticFit:
            penalties = settings.STACK_PENALTY, settings.STACK_PENALTY if has_offsets else None
            some = scores[: len(usual)]
            return fit_logistic(held.log_priors, some, held.codes, held.weights, usual, *penalties)

        # A flexible member rivals the others, and so starts from half the weight. Any other adds evidence.
        usual = np.append(self.weights, np.ones(len(members))) / (2 if is_flexible else 1)
        # The old members are weighed again too, or that alone would pass for a gain.
        found, before = weighed(usual), weighed(self.weights)
        fallback = np.pad(self.fallback, (0, len(members))) if has_offsets else found.weights
        joined = replace(both, weights=found.weights, offsets=found.offsets, fallback=fallback)
        return joined, before.loss - found.loss

    def _pruned(self) -> "Stacking":
        weights = np.where(self.weights < _NEGLIGIBLE_WEIGHT, 0, self.weights)
        is_idle = [np.nanmax(np.abs(member.scores)) < 1e-9 for member in self.members]  # for want of columns
        kept = np.flatnonzero((np.maximum(weights, self.fallback) >= _NEGLIGIBLE_WEIGHT) & ~np.array(is_idle))
        members = tuple(self.members[j] for j in kept)
        return replace(self, members=members, weights=weights[kept], fallback=self.fallback[kept])
