"""Each of a few folds is held out of one fit, and says when to stop it.

The model is the mean of those fits. Under time it is one more fit, since none of them saw the latest rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.learner import Member
from discrimen.auto.learners.trees.boosting import BinnedRows, Boosted, Pace, boost
from discrimen.auto.learners.trees.inputs import Design
from discrimen.auto.learners.trees.progress import Progress
from discrimen.auto.screening.screened import Screened
from discrimen.classifier.trees import Bytes, Forest, Trees
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells


class _Fold(NamedTuple):
    boosted: Boosted
    judged: Indices  # among the cases
    bins: Bytes  # of those


def grow_trees(table: Screened) -> Iterator[Sequence[Member]]:
    n_rows = min(settings.TREE_ROWS, settings.TREE_CELLS // table.features.n_columns)
    cells, cases = table.enlarged(n_rows)
    if cases.are_counts and cases.splits.is_independent:
        rows, cases = cases.spread(n_rows)
        cells = cells.take(rows)
    if (design := Design.of(table, cells, cases)) is None:
        return
    per_round = len(cases.priors) if len(cases.priors) > 2 else 1
    n_rounds = settings.MOST_TREES // per_round
    rate = max(settings.RATE * per_round**settings.HASTE, settings.LEAST_TOTAL_RATE / n_rounds)
    pace = Pace(min(rate, settings.HIGHEST_RATE), n_rounds, settings.N_LEAVES)

    with Progress() as progress:
        probed = design.training(cases.evenly(settings.QUICK_ROWS))
        gains = boost(probed, None, Pace(*settings.TREE_PROBE), 0, progress.advance).gains
        needs = gains @ (design.sources / design.sources.sum(axis=1, keepdims=True))

        def grown(fitted: Indices, held: BinnedRows | None, pace: Pace, seed: int) -> Boosted:
            rows = _with_blanks(design.training(fitted), design.sources, needs, seed)
            return boost(rows, held, pace, seed, progress.advance)

        splits = list(cases.splits)[-settings.TREE_FOLDS :]

        def fold(number: int) -> _Fold:
            (fitted, judged), held = splits[number], design.judged(*splits[number])
            return _Fold(grown(fitted, held, pace, number), judged, held.bins)

        folds = progress.map(fold, range(len(splits)))
        fits = [each.boosted for each in folds]
        if cases.splits.time is not None:
            n_rounds = round(np.mean([fit.n_rounds for fit in fits]))
            fits = [grown(np.arange(len(cases.rows)), None, pace._replace(n_rounds=n_rounds), 0)]
    member = _member(table, design, folds, [fit.forest for fit in fits])
    if not np.isnan(member.scores).all():
        yield [member]


def _with_blanks(rows: BinnedRows, sources: Mask, needs: Floats, seed: int) -> BinnedRows:
    """Some of the rows lose one column each, which is drawn by how much it is needed.

    Trees that never met a missing value send it down some branch, and are then sure and wrong.
    """
    random, n_rows, chances = np.random.default_rng(seed), len(rows.codes), needs + 1e-9
    some = random.permutation(n_rows)[: int(settings.BLANKED_SHARE * n_rows)]
    rows.bins[:, some] *= ~sources[:, random.choice(len(needs), len(some), p=chances / chances.sum())]
    return rows


def _member(table: Screened, design: Design, folds: Sequence[_Fold], forests: Sequence[Forest]) -> Member:
    n_classes = len(table.cases.priors)

    def out_of_fold(cells: Cells, positions: Indices) -> Floats:
        scores = np.full((len(positions), n_classes), np.nan)
        for boosted, judged, bins in folds:
            at = np.isin(positions, judged)
            own = bins[:, judged.searchsorted(positions[at])]
            if cells.unknown is not None:
                own *= ~(design.sources @ cells.unknown[at].T)
            scores[at] = boosted.forest.sums(own, n_classes).T
        return scores

    joined = Forest(*map(np.concatenate, zip(*(vars(forest).values() for forest in forests), strict=True)))
    values = joined.values / len(forests)
    scorer = Trees(design.inputs, design.edges, replace(joined, values=values), n_classes)
    name, held = (
        f"{len(values):,} boosted trees, grown on {len(design.cases.rows):,} rows",
        table.held.positions,
    )
    scores = out_of_fold(table.cells.take(held), held)
    return Member(scorer, scores, (name,), True, out_of_fold)
