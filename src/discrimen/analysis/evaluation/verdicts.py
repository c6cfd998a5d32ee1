"""An evaluation as a few answers in plain words, with which the command and the pages open."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from discrimen.analysis.evaluation.cost import Cost
from discrimen.analysis.evaluation.figures import ClassFigures, Figures
from discrimen.analysis.shares import Estimate, Z
from discrimen.errors import listing
from discrimen.results.display import Answer, answers_of, number, percent, span

# Stated and observed shares that are closer than this deserve no warning, however many rows confirm it.
_TOLERATED_GAP = 0.02
_TOLERATED_RATIO = 1.1
# Calibration is off in places if more than this share of the rows lie in bins that miss.
_TOLERATED_ROWS = 0.1
# Rows can vouch for a model if they fix its error rate within ±10 points, and hold this many of a class.
_TELLING_WIDTH = 0.2
_TELLING_CASES = 20
_MOST_IN_HEADLINE = 3
_MOST_IN_DETAIL = 12

COST_QUESTION = "What will the decisions cost?"
_IN_LINE = "In line with outcomes"


def verdicts(figures: Figures, most_needed_column: str | None = None) -> Iterator[Answer]:
    """Decisions come first. Where one class matters, its ranking stands in for the error rate."""
    cost = figures.cost
    k = figures.positive
    if k is not None and not 0 < figures.class_shares[k] < 1:  # Nothing can be caught or ranked.
        k = None

    if figures.rejected is not None:
        yield from answers_of(figures.rejected)
    if cost is not None:
        achieved = _actions_taken(cost) if k is None else _share_caught(figures, cost, k)
        yield Answer("What do the decisions achieve?", *achieved)
        yield Answer(COST_QUESTION, *_cost(cost))

    headline, detail = _errors(figures) if k is None else _ranking(figures, k)
    if most_needed_column is not None:
        detail += f" The column that the model needs most is {most_needed_column}."
    yield Answer("How well do the classes separate?", headline, detail)
    yield Answer("Can the probabilities be trusted?", *_trust(figures))


def _actions_taken(cost: Cost) -> tuple[str, str]:
    by_share = np.argsort(-cost.shares, kind="stable")[:_MOST_IN_HEADLINE]
    first, *others = (
        f"{percent(cost.shares[a])} get “{cost.actions[a]}”" for a in by_share if cost.shares[a]
    )
    is_best = np.zeros((len(cost.actions), len(cost.classes)), bool)
    is_best[: len(cost.mean_losses)] = cost.mean_losses == cost.mean_losses.min(axis=0)
    got_the_best = (cost.actions_by_class * is_best.T).sum() / cost.actions_by_class.sum()
    detail = f"Of these rows, {percent(got_the_best)} get the action that is best for their true class."
    if others:
        detail = f"{' and '.join(others)}. {detail}"
    return first, detail


def _share_caught(figures: Figures, cost: Cost, k: int) -> tuple[str, str]:
    """A row is caught if it gets another action than the one that suits the most common other class."""
    shares = figures.class_shares
    common = np.where(np.arange(len(shares)) == k, -1, shares).argmax()
    usual = cost.mean_losses[:, common].argmin()
    flagged = np.nan_to_num(1 - cost.shares_by_class[:, usual])
    high, low = 1 - cost.intervals_by_class[k, usual]
    others = " or ".join(f"“{action}”" for action in np.delete(cost.actions, usual)) or "nothing else"
    detail = (
        f"The 95% interval is {span(low, high)}. A caught row gets {others} in place of "
        f"“{cost.actions[usual]}”, as do {percent(flagged[common])} of “{cost.classes[common]}” rows."
    )
    of_all_rows = float(shares @ flagged)
    if of_all_rows:
        precision = shares[k] * flagged[k] / of_all_rows
        detail += (
            f" In all that is {percent(of_all_rows)} of rows, of which {percent(precision)} are "
            f"“{cost.classes[k]}”."
        )
    return f"{percent(flagged[k])} of “{cost.classes[k]}” caught", detail


def _cost(cost: Cost) -> tuple[str, str]:
    low, high = map(number, cost.realised_interval)
    detail = f"The 95% interval is {low} to {high}, and the model expected {number(cost.expected)}. "
    detail += "Acting on the most probable class"
    if cost.has_capacity:
        detail += ", with no capacity,"
    detail += f" costs {number(cost.most_probable)}"
    if cost.fixed_action is not None:
        detail += f", and the best fixed action (“{cost.fixed_action}”) {number(cost.fixed)}"
    if len(cost.mean_losses) < len(cost.actions):
        detail += f". All leave out the rejected rows, since no loss is given for “{cost.actions[-1]}”"
    return f"{number(cost.realised)} per row", f"{detail}."


def _errors(figures: Figures) -> tuple[str, str]:
    error_rate = figures.error_rate
    headline = f"{percent(error_rate.value)} misclassified"
    if figures.is_reweighted:
        headline += " at the given priors"
    detail = (
        f"The 95% interval is {span(*error_rate.interval)}. Guessing from the priors alone gets "
        f"{percent(figures.prior_scores.error_rate)} wrong."
    )
    if figures.cost is not None:
        detail = f"That is by the most probable class, which the decisions need not follow. {detail}"
    if error_rate.value:
        found = [each.rates.sensitivity.value for each in figures.by_class]
        hardest = int(np.nanargmin(found))
        label = figures.classes[hardest]
        detail += f" The hardest class is “{label}”, of which {percent(found[hardest])} is found."
    return headline, detail


def _ranking(figures: Figures, k: int) -> tuple[str, str]:
    own = figures.by_class[k]
    where = " at the given priors" if figures.is_reweighted else ""
    detail = (
        f"The 95% interval is {number(own.auc.low)} to {number(own.auc.high)}, and guessing gets 0.5. "
        f"Here{where}, {percent(own.share)} of rows are “{own.label}”, and its average precision is "
        f"{number(own.average_precision.value)}. The tenth of the rows with its highest probabilities holds "
        f"{percent(own.gains.gain[0])} of it."
    )
    return f"AUC {number(own.auc.value)}", detail


class _Fault(NamedTuple):
    """Of one class's probabilities."""

    label: object
    direction: str  # follows "too"
    evidence: str


def _trust(figures: Figures) -> tuple[str, str]:
    """The first verdict that holds, and the evidence for all of them."""
    wrong_levels, wrong_slopes = _faults(figures)
    expected = figures.expected_error_rate
    error_rate = figures.error_rate

    if figures.scores.log_loss >= figures.prior_scores.log_loss:
        headline = "No better than the priors"
    elif wrong_levels:
        headline = _naming(wrong_levels)
    elif expected * _TOLERATED_RATIO < error_rate.low:
        headline = "Overconfident"
    elif expected > error_rate.high * _TOLERATED_RATIO:
        headline = "Too cautious"
    elif wrong_slopes:
        headline = _naming(wrong_slopes)
    elif _is_off_in_places(figures):
        headline = "Off in places"
    else:
        headline = _without_fault(figures)

    sentences = [
        *(fault.evidence for fault in (wrong_levels or wrong_slopes)[:_MOST_IN_DETAIL]),
        _overall_evidence(figures),
        f"The log loss is {number(figures.scores.log_loss)}, against "
        f"{number(figures.prior_scores.log_loss)} for the priors alone; lower is better.",
    ]
    small = [each.label for each in figures.by_class if each.n_rows < _TELLING_CASES]
    if headline == _IN_LINE and small:
        sentences.append(
            f"With under {_TELLING_CASES} rows, only a large fault would show for {listing(small)}."
        )
    return headline, " ".join(sentences)


def _faults(figures: Figures) -> tuple[list[_Fault], list[_Fault]]:
    """The classes whose probabilities are too high or low, the worst first; and those with a wrong slope."""
    classes = figures.by_class
    if len(classes) == 2:
        # One is too low just where the other is too high, so the fault is told of the positive class.
        assert figures.positive is not None
        own = classes[figures.positive]
        is_level_wrong = any(_misses_1(each.line.observed_over_expected) for each in classes)
        wrong_levels = [own] if is_level_wrong else []
        wrong_slopes = [own] if _misses_1(own.line.slope) else []
    else:
        # By Bonferroni's rule, all the classes together cry wolf no more often than one would.
        widening = NormalDist().inv_cdf(1 - 0.025 / len(classes)) / Z
        wrong_levels = [
            each for each in classes if _misses_1(each.line.observed_over_expected.widened(widening))
        ]
        wrong_slopes = [each for each in classes if _misses_1(each.line.slope.widened(widening))]
    wrong_levels.sort(key=_nearness_to_expected)
    return [*map(_wrong_level, wrong_levels)], [*map(_wrong_slope, wrong_slopes)]


def _misses_1(ratio: Estimate) -> bool:
    return bool(ratio.low > _TOLERATED_RATIO or ratio.high < 1 / _TOLERATED_RATIO)


def _nearness_to_expected(own: ClassFigures) -> float:
    ratio = own.line.observed_over_expected.value
    return ratio if ratio <= 1 else 1 / ratio


def _wrong_level(own: ClassFigures) -> _Fault:
    ratio, low, high = own.line.observed_over_expected
    evidence = f"“{own.label}” occurs {ratio:.2f} times as often as predicted ({low:.2f} to {high:.2f})."
    return _Fault(own.label, "low" if ratio > 1 else "high", evidence)


def _wrong_slope(own: ClassFigures) -> _Fault:
    slope, low, high = own.line.slope
    evidence = f"The calibration slope of “{own.label}” is {slope:.2f} ({low:.2f} to {high:.2f})."
    return _Fault(own.label, "extreme" if slope < 1 else "cautious", evidence)


def _naming(faults: list[_Fault]) -> str:
    named = ", too ".join(f"{fault.direction} for “{fault.label}”" for fault in faults[:_MOST_IN_HEADLINE])
    if len(faults) > _MOST_IN_HEADLINE:
        named += f", and off for {len(faults) - _MOST_IN_HEADLINE:,} more"
    return f"Too {named}"


def _is_off_in_places(figures: Figures) -> bool:
    bins = figures.calibration_of(figures.positive)
    tolerated = np.full(len(bins.stated), _TOLERATED_GAP)
    if bins is figures.narrow_bins:
        tolerated = np.minimum(tolerated, (_TOLERATED_RATIO - 1) * bins.stated)
    low, high = bins.interval.T
    misses = (bins.stated < low - tolerated) | (bins.stated > high + tolerated)
    return bool(bins.rows[misses].sum() > _TOLERATED_ROWS * bins.rows.sum())


def _overall_evidence(figures: Figures) -> str:
    if figures.rare is None:
        expected = percent(figures.expected_error_rate)
        return (
            f"The model expected to get {expected} wrong, and got {percent(figures.error_rate.value)} wrong."
        )
    bins = figures.calibration_of(figures.positive)
    low, high = bins.interval.T
    n_inside = np.count_nonzero((low <= bins.stated) & (bins.stated <= high))
    return (
        f"In {n_inside} of {len(bins.stated)} ranges, the probability of “{bins.label}” lies within the 95% "
        "interval of how often it came true."
    )


def _without_fault(figures: Figures) -> str:
    """That none shows is praise only if the rows could have shown one, and the model beats guessing."""
    n_cases = sum(each.n_rows for each in figures.by_class)
    if figures.positive is not None:
        n_own = figures.by_class[figures.positive].n_rows
        n_cases = min(n_own, n_cases - n_own)
    if figures.error_rate.high - figures.error_rate.low > _TELLING_WIDTH or n_cases < _TELLING_CASES:
        return "Too few rows to tell"

    auc_intervals = np.nan_to_num([each.auc.interval for each in figures.by_class], nan=0.5)
    low, high = auc_intervals.mean(axis=0)
    if low > 0.5:
        return _IN_LINE
    return "No better than the priors" if high - low < _TELLING_WIDTH / 2 else "Too few rows to tell"
