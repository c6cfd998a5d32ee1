"""A NumPy array that knows the class of each column, for as long as that is certain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.rows.arrays import Floats, Labels


class Labelled(np.ndarray[Any, Any]):
    """Scores or probabilities, with classes on the last axis.

    Any view can reorder an array's columns in place, so no list of safe methods could keep labels true.
    Each row has a fingerprint instead, and the labels hold only while every row still matches its own.
    """

    original_classes: Labels | None
    _fingerprints: NDArray[np.uint64] | None

    @classmethod
    def of(cls, values: Floats, classes: Labels) -> "Labelled":
        labelled = values.view(cls)
        labelled.original_classes = classes
        labelled._fingerprints = _fingerprints(values)
        return labelled

    @property
    def classes(self) -> Labels | None:
        """The class of each column, or None once the values or their order have changed."""
        if self._fits() and np.array_equal(_fingerprints(self), np.asarray(self._fingerprints)):
            return self.original_classes
        return None

    def _fits(self) -> bool:
        if self._fingerprints is None or self.original_classes is None or self.dtype.kind != "f":
            return False
        return bool(self.shape == (*self._fingerprints.shape, len(self.original_classes)))

    def __array_finalize__(self, source: object) -> None:
        self.original_classes = getattr(source, "original_classes", None)
        self._fingerprints = getattr(source, "_fingerprints", None)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, Labelled) and self._fits():
            # The rows take their fingerprints along, which they match only if they are still whole.
            whole_rows = isinstance(key, tuple) and len(key) == self.ndim and isinstance(key[-1], slice)
            try:
                part._fingerprints = np.asarray(self._fingerprints)[key[:-1] if whole_rows else key]
            except IndexError:
                part._fingerprints = None
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """Reductions are plain. Of other functions, only log and exp are sure to keep a column's class."""
        if array.shape != self.shape:
            return np.asarray(array)[()]
        if context and context[0] in (np.log, np.exp) and array is not self:
            return self._with_classes(np.asarray(array))
        return super().__array_wrap__(array, context, return_scalar)

    def astype(self, *args: Any, **options: Any) -> Any:
        cast = super().astype(*args, **options)
        return self._with_classes(cast) if isinstance(cast, Labelled) and cast is not self else cast

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        """NumPy's own would give a plain array, which would be matched by position without a word."""
        rounded = np.asarray(self).round(decimals, out)
        return self._with_classes(rounded) if out is None else rounded

    def _with_classes(self, values: NDArray[Any]) -> "Labelled":
        """For values that are this array's, cell by cell. Labels that are in doubt stay in doubt."""
        if (classes := self.classes) is not None and values.dtype.kind == "f":
            return Labelled.of(values, classes)
        doubtful = values.view(Labelled)
        doubtful.original_classes = self.original_classes
        doubtful._fingerprints = None
        return doubtful

    def __reduce__(self) -> tuple[Any, ...]:
        plain = np.asarray(self)
        classes = self.classes
        return (np.asarray, (plain,)) if classes is None else (Labelled.of, (plain, classes))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _fingerprints(values: Floats) -> NDArray[np.uint64]:
    """The bits of a row's values, each times an odd number of its own, summed modulo 2⁶⁴."""
    bits = np.asarray(values, np.float64).view(np.uint64)
    multipliers = np.full(bits.shape[-1], 0x9E3779B97F4A7C15, np.uint64).cumprod()
    return np.asarray(bits @ multipliers)
