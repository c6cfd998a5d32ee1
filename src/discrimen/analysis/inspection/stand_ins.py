"""Which columns would stand in for another, so that hiding it alone shows nothing."""

import numpy as np

from discrimen.data.arrays import Floats, Indices, Mask

# Columns with this correlation repeat each other, and such links join them in a chain, as along a spectrum.
_LINKED = 0.8
# Within a chain, columns well beyond the linked ones can still rebuild one that is hidden.
_RELATED = 0.25
_ODDS_AGAINST_CHANCE = 20
_MOST_ROWS = 1_000


def with_stand_ins(numbers: Floats, columns: Indices) -> list[Indices]:
    """Each of some columns, with those of its chain that are related to it. A category stands alone."""
    correlations = _Correlations(numbers[:: 1 + len(numbers) // _MOST_ROWS])
    chains: dict[int, list[int]] = {}

    def together(column: int) -> Indices:
        if column >= numbers.shape[1]:
            return np.array([column])
        if column not in chains:
            chain = chains[column] = [column]
            for member in chain:  # which grows meanwhile
                linked = correlations.above(member, _LINKED, _ODDS_AGAINST_CHANCE * numbers.shape[1] ** 2)
                found = [j for j in np.flatnonzero(linked).tolist() if j not in chains]
                chains.update(dict.fromkeys(found, chain))
                chain += found
        related = np.flatnonzero(correlations.above(column, _RELATED, _ODDS_AGAINST_CHANCE))
        return np.union1d([column], np.intersect1d(related, chains[column]))

    return [together(column) for column in columns.tolist()]


class _Correlations:
    """One column's at a time, since a wide table has too many. Each pair is judged on the rows with both."""

    def __init__(self, numbers: Floats) -> None:
        values = np.ma.masked_invalid(numbers.astype(np.float64))
        values = values / np.abs(values).max(axis=0)  # so that no square overflows
        self._centred = (values - values.mean(axis=0)).filled(0.0)
        self._squares, self._present = self._centred**2, 1.0 - np.ma.getmaskarray(values)

    def above(self, j: int, least: float, odds: float) -> Mask:
        """The columns whose correlation with column j has at least that size, at such odds against chance."""
        spreads = (self._squares[:, j] @ self._present) * (self._present[:, j] @ self._squares)
        squared = (self._centred[:, j] @ self._centred) ** 2 / np.where(spreads > 0, spreads, np.inf)
        # The chance of a correlation r or larger among n independent pairs is under (1 − r²)^((n − 2) / 2).
        exponents = np.maximum(self._present[:, j] @ self._present - 2, 0) / 2
        return (squared >= least**2) & ((1 - squared).clip(min=0) ** exponents < 1 / odds)
