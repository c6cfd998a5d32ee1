"""The migration of a manifest from format 2 to format 3. Keys that it does not know pass through."""

from collections.abc import Callable
from typing import Any

from discrimen.io.model_file.archive import ArchiveReader

Fields = dict[str, Any]


def migrate(archive: ArchiveReader) -> Fields:
    def migrated(value: Any) -> Any:
        if isinstance(value, list):
            return [migrated(item) for item in value]
        if not isinstance(value, dict):
            return value
        fields = {key: migrated(item) for key, item in value.items()}
        kind = fields.get("kind")
        return _PARTS[kind](fields, archive) if isinstance(kind, str) and kind in _PARTS else fields

    manifest: Fields = migrated(archive.manifest)
    return manifest


def _frequencies(fields: Fields, archive: ArchiveReader) -> Fields:
    """The column was counted among the categorical ones."""
    column = archive.manifest["n_numeric"] + fields.pop("column")
    n_levels = len(archive.array(fields["log_frequencies"], None, None))
    return fields | {"coding": {"kind": "level", "column": column, "n_levels": n_levels}}


def _gap_frequencies(fields: Fields, archive: ArchiveReader) -> Fields:
    coding = {"kind": "presence", "column": fields.pop("column")}
    return fields | {"kind": "frequencies", "coding": coding}


# The kinds of part that format 3 writes differently.
_PARTS: dict[str, Callable[[Fields, ArchiveReader], Fields]] = {
    "frequencies": _frequencies,
    "gap_frequencies": _gap_frequencies,
}
