"""The container: a zip with a manifest, which refers to arrays by the names of their members."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from discrimen.errors import InputError
from discrimen.rows.arrays import Floats

KIND = "discrimen model"
FORMAT = 4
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
    """Give it each array and then the manifest. What it is about to write can be read back first."""

    def __init__(self) -> None:
        self._arrays: dict[str, Floats] = {}
        self._names_by_content: dict[object, str] = {}
        self._manifest = ""

    def add(self, array: NDArray[Any]) -> str:
        """The name of the array's member. Equal arrays are stored once."""
        array = np.ascontiguousarray(array, dtype="<f8")
        content = (array.shape, hashlib.sha256(array.ravel().data).digest())
        if content not in self._names_by_content:
            name = f"arrays/{len(self._arrays)}.npy"
            self._names_by_content[content] = name
            self._arrays[name] = array
        return self._names_by_content[content]

    def set_manifest(self, fields: dict[str, Any]) -> None:
        manifest = {"kind": KIND, "format": FORMAT, **fields}
        # The reader's checks, and not this call, are what refuse a NaN.
        self._manifest = json.dumps(manifest, indent=1, default=_plain_number)
        header_bytes = 256 * len(self._arrays)  # an upper bound
        n_bytes = len(self._manifest) + header_bytes + sum(array.nbytes for array in self._arrays.values())
        if n_bytes > MAX_BYTES or len(self._manifest) > _MAX_MANIFEST_BYTES:
            raise InputError(
                f"The model is over the limit of {MAX_BYTES >> 30} GiB of numbers or "
                f"{_MAX_MANIFEST_BYTES >> 20} MiB of names. Use LDA or fewer features."
            )

    def read_back(self) -> "ArchiveReader":
        """The archive as a load would find it, without a copy of its arrays."""
        return ArchiveReader(self._manifest, self._arrays.__getitem__)

    def write(self, file: BinaryIO) -> None:
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), self._manifest)
            for name, array in self._arrays.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                    np.save(member, array, allow_pickle=False)


def _plain_number(number: Any) -> Any:
    """An option may have been given as a NumPy scalar or a fraction."""
    return number.item() if isinstance(number, np.generic) else float(number)


class ArchiveReader:
    """A manifest, and its arrays, each of which is checked as it is asked for."""

    def __init__(self, manifest: str | bytes, read_member: Callable[[str], Floats]) -> None:
        self.manifest = json.loads(manifest, parse_constant=_refuse_constant)
        require(self.manifest.pop("kind") == KIND, "it is of another kind")
        self._read_member = read_member
        self._arrays: dict[str, Floats] = {}

    @classmethod
    def of_zip(cls, archive: zipfile.ZipFile, n_bytes: int) -> Self:
        declared = sum(member.file_size for member in archive.infolist())
        require(declared <= MAX_BYTES, f"it declares more than the limit of {MAX_BYTES >> 30} GiB")
        require(declared <= _MOST_COMPRESSION * n_bytes, "it declares far more bytes than it has")
        require(_MANIFEST in archive.namelist(), f"it has no {_MANIFEST}")
        require(archive.getinfo(_MANIFEST).file_size <= _MAX_MANIFEST_BYTES, f"its {_MANIFEST} is too large")
        return cls(archive.read(_MANIFEST), partial(_read_array, archive))

    def array(self, name: str, *shape: int | None, positive: bool = False, allow_nan: bool = False) -> Floats:
        """A finite float64 array of this shape, in which None stands for any length."""
        if name not in self._arrays:
            self._arrays[name] = self._read_member(name)
        array = self._arrays[name]
        is_valid = ~np.isinf(array) if allow_nan else np.isfinite(array)
        require(is_valid.all(), f"{name} holds NaN or infinity")
        require(_has_shape(array, shape), f"{name} has shape {array.shape}, which does not fit the model")
        require(not positive or (array > 0).all(), f"{name} is not positive")
        return array

    def lend(self, array: NDArray[Any]) -> str:
        """A name for an array that a migration has made."""
        name = f"migrated/{len(self._arrays)}"
        self._arrays[name] = array
        return name


def _refuse_constant(constant: str) -> None:
    raise DamageError(f"its {_MANIFEST} holds {constant}")


def _has_shape(array: Floats, shape: tuple[int | None, ...]) -> bool:
    if array.ndim != len(shape):
        return False
    return all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))


def _read_array(archive: zipfile.ZipFile, name: str) -> Floats:
    with archive.open(name) as member:
        require(npy.read_magic(member) == (1, 0), f"{name} is not a version 1 .npy array")
        shape, _, dtype = npy.read_array_header_1_0(member)
        require(dtype == np.dtype("<f8"), f"{name} is not of float64")
        n_bytes = archive.getinfo(name).file_size - member.tell()
        require(8 * math.prod(shape) == n_bytes, f"the declared shape of {name} does not match its bytes")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
