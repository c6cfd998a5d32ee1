"""Stacking: the weights under which members' out-of-fold scores add up best, and the rule for keeping one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import HeldOut
from discrimen.auto.learners.learner import Member
from discrimen.bayes.logistic import LogisticFit, fit_logistic
from discrimen.rows.arrays import Floats, Indices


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
        _, gain = self._joined(members)
        return gain

    @property
    def judged(self) -> Indices:
        """The positions, among the held-out cases, of those that every member has scores for."""
        is_judged = np.ones(len(self.held.codes), bool)
        for member in self.members:
            is_judged &= ~np.isnan(member.scores[:, 0])
        return np.flatnonzero(is_judged)

    @property
    def scores(self) -> Floats:
        """(n_held_out, n_classes) out-of-fold log likelihoods."""
        return self.combined(np.array([member.scores for member in self.members]))

    def combined(self, scores: Floats) -> Floats:
        """(..., n_classes) the stack's log likelihoods, from its members' (n_members, ..., n_classes)."""
        total: Floats = np.tensordot(self.weights, scores, 1)
        return total + self.offsets

    @property
    def inflexible(self) -> "Stacking":
        """As it was before any flexible member joined."""
        members = tuple(member for member in self.members if not member.is_flexible)
        weights = self.fallback[: len(members)]
        return Stacking(self.held, members, weights, np.zeros_like(self.offsets), weights)

    def notes(self) -> Iterator[str]:
        yield "Automatic: a stack of the learners that best predicted rows held out of their fit."
        for member, weight in zip(self.members, self.weights, strict=True):
            name, *sentences = member.notes
            role = f"Weight {weight:.2f}" if weight else "Only for rows that lack columns"
            yield f"{role}: {name}."
            yield from sentences

    def _joined(self, members: Sequence[Member]) -> tuple["Stacking", float]:
        """The stack with these members and all weights fitted again, and the loss that they save."""
        both = replace(self, members=(*self.members, *members))
        judged = both.judged
        held = self.held.take(judged)
        scores = np.array([member.scores[judged] for member in both.members])
        is_flexible = members[0].is_flexible
        has_offsets = is_flexible or self.offsets.any()
        offset_penalty = settings.STACK_PENALTY if has_offsets else None

        def weighed(scores: Floats, usual: Floats) -> LogisticFit:
            penalty = settings.STACK_PENALTY
            return fit_logistic(
                held.log_priors, scores, held.codes, held.weights, usual, penalty, offset_penalty
            )

        # A flexible member rivals the others, and so starts from half the weight. Any other adds evidence.
        usual = np.append(self.weights, np.ones(len(members)))
        after = weighed(scores, usual / 2 if is_flexible else usual)
        # The old members are weighed again too, or that alone would pass for a gain.
        before = weighed(scores[: len(self.members)], self.weights)

        fallback = np.pad(self.fallback, (0, len(members))) if has_offsets else after.weights
        joined = replace(both, weights=after.weights, offsets=after.offsets, fallback=fallback)
        return joined, before.loss - after.loss

    def _pruned(self) -> "Stacking":
        """Without the members that have next to no weight, or no columns to score by."""
        weights = np.where(self.weights < settings.LEAST_WEIGHT, 0, self.weights)
        has_weight = np.maximum(weights, self.fallback) >= settings.LEAST_WEIGHT
        has_scores = np.array([np.nanmax(np.abs(member.scores)) >= 1e-9 for member in self.members])
        kept = np.flatnonzero(has_weight & has_scores)
        members = tuple(self.members[j] for j in kept)
        return replace(self, members=members, weights=weights[kept], fallback=self.fallback[kept])
