"""The container: a manifest that refers to arrays by the names of their members."""

import hashlib
import io
import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from discrimen.data.arrays import Floats
from discrimen.errors import InputError

KIND = "discrimen model"
FORMAT = 3
MAX_BYTES = 16 * 2**30

_MANIFEST = "model.json"
_MAX_MANIFEST_BYTES = 256 * 2**20
# We store members as they are, but a file may have been zipped again.
_MOST_COMPRESSION = 100


class DamageError(Exception):
    """What is wrong inside a file."""


class NewerError(Exception):
    """What a file holds that this release does not know."""


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise DamageError(problem)


def binary(file: BinaryIO) -> BinaryIO:
    if isinstance(file, io.TextIOBase):
        raise InputError("A model file holds bytes, not text. Open it with the mode 'rb' or 'wb'.")
    return file


class ArchiveWriter:
    def __init__(self) -> None:
        self._arrays: dict[object, tuple[str, Floats]] = {}

    def add(self, array: NDArray[Any]) -> str:
        """The member's name. Equal arrays are stored once."""
        array = np.ascontiguousarray(array, dtype="<f8")
        content = array.shape, hashlib.sha256(array.ravel().data).digest()
        return self._arrays.setdefault(content, (f"arrays/{len(self._arrays)}.npy", array))[0]

    def write(self, file: BinaryIO, manifest: dict[str, Any]) -> None:
        if sum(array.nbytes for _, array in self._arrays.values()) > MAX_BYTES:
            raise InputError(
                f"The model is over the limit of {MAX_BYTES >> 30} GiB. Use LDA or fewer features."
            )
        text = json.dumps(
            {"kind": KIND, "format": FORMAT, **manifest}, indent=1, allow_nan=False, default=_plain
        )
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for name, array in self._arrays.values():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                    np.save(member, array, allow_pickle=False)


def _plain(number: Any) -> Any:
    """An option may have been given as a NumPy scalar or a fraction."""
    return number.item() if isinstance(number, np.generic) else float(number)


class ArchiveReader:
    def __init__(self, archive: zipfile.ZipFile, n_bytes: int) -> None:
        self._archive = archive
        self._arrays: dict[str, Floats] = {}
        declared = sum(member.file_size for member in archive.infolist())
        require(declared <= MAX_BYTES, f"it declares more than the limit of {MAX_BYTES >> 30} GiB")
        require(declared <= _MOST_COMPRESSION * n_bytes, "it declares far more bytes than it has")
        require(_MANIFEST in archive.namelist(), f"it has no {_MANIFEST}")
        require(archive.getinfo(_MANIFEST).file_size <= _MAX_MANIFEST_BYTES, f"its {_MANIFEST} is too large")
        self.manifest = json.loads(archive.read(_MANIFEST))
        require(self.manifest.pop("kind") == KIND, "it is of another kind")

    def array(self, name: str, *shape: int | None, positive: bool = False) -> Floats:
        """A finite float64 array of this shape, in which None stands for any length."""
        if name not in self._arrays:
            self._arrays[name] = self._read(name)
        array = self._arrays[name]
        fits = array.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, array.shape, strict=True)
        )
        require(fits, f"{name} has shape {array.shape}, which does not fit the model")
        require(not positive or (array > 0).all(), f"{name} is not positive")
        return array

    def lend(self, array: NDArray[Any]) -> str:
        """A name for an array that a migration has made."""
        self._arrays[name := f"migrated/{len(self._arrays)}"] = array
        return name

    def _read(self, name: str) -> Floats:
        with self._archive.open(name) as member:
            require(npy.read_magic(member) == (1, 0), f"{name} is not a version 1 .npy array")
            shape, _, dtype = npy.read_array_header_1_0(member)
            require(dtype == np.dtype("<f8"), f"{name} is not of float64")
            n_bytes = self._archive.getinfo(name).file_size - member.tell()
            require(8 * math.prod(shape) == n_bytes, f"the declared shape of {name} does not match its bytes")
            member.seek(0)
            array: Floats = npy.read_array(member, allow_pickle=False)
        require(np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array
