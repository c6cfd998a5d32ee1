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


# The kinds of part that format 3 writes differently.
_PARTS: dict[str, Callable[[Fields, ArchiveReader], Fields]] = {}
