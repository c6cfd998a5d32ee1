"""Taking one row out of a covariance, without factoring it again."""

from discrimen.data.arrays import Floats


def downdate(uu: Floats, ue: Floats, ee: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The distance uᵀ(A − step·eeᵀ)⁻¹u and the ratio |A − step·eeᵀ| / |A|, from inner products under A⁻¹."""
    remainder = 1 - step * ee
    return uu + step * ue**2 / remainder, remainder
