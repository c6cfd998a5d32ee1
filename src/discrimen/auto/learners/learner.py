"""What a learner gives."""

from collections.abc import Callable
from typing import NamedTuple

from discrimen.classifier.parts import Scorer
from discrimen.gaussian.density.typicality import TypicalityModel
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells


class Member(NamedTuple):
    """A scorer that is offered to the stack."""

    scorer: Scorer
    scores: Floats  # (n_held_out, n_classes) out-of-fold log likelihoods; NaN in rows that it cannot judge
    notes: tuple[str, ...]  # a phrase that names it, and then any sentences on it
    # A flexible member rivals all the others, and cannot integrate columns out. Any other adds evidence.
    is_flexible: bool = False
    # Out-of-fold scores of other cells for the cases at some positions, if the scorer itself would flatter.
    rescore: Callable[[Cells, Indices], Floats] | None = None
    typicality: TypicalityModel | None = None  # from the one member that measures distances
