"""Text cells that may hold results below a detection limit. `data.below_limit` has the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.data.below_limit import BARE_MARK, LESS_THAN, no_stand_in
from discrimen.io.tables.arrays import NO_TEXT, Arrow, from_mask
from discrimen.io.tables.numbers import BadCell, NumberStyle, matches, plain_cells


class BelowLimit(NamedTuple):
    share: float  # of a limit that a cell names
    stand_ins: Mapping[int, float]  # for bare marks, by the column's position

    def parse(self, style: NumberStyle, cells: Arrow, positions: Sequence[int]) -> NDArray[np.float64]:
        """As `style.parse`, for the cells of the columns at `positions`, one column after another."""
        plain = plain_cells(cells, style.missing)
        has_limit, is_bare = matches(plain, LESS_THAN), matches(plain, BARE_MARK)
        measured = style.parse(pc.if_else(from_mask(has_limit | is_bare), NO_TEXT, cells))
        digits = pc.replace_substring_regex(
            pc.if_else(from_mask(has_limit), plain, NO_TEXT), LESS_THAN, r"\1"
        )
        values = np.where(has_limit, self.share * replace(style, missing=()).parse(digits), measured)

        rows = len(cells) // len(positions)
        if (unknown := is_bare & np.repeat([at not in self.stand_ins for at in positions], rows)).any():
            index = int(unknown.argmax())
            raise BadCell(index, no_stand_in(cells[index].as_py().strip()))
        return np.where(
            is_bare, np.repeat([self.stand_ins.get(at, np.nan) for at in positions], rows), values
        )
