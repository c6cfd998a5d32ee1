"""The migration of a manifest from format 3 to format 4. Keys that it does not know pass through."""

from typing import Any

from discrimen.io.model_file.archive import ArchiveReader


def migrate(archive: ArchiveReader) -> dict[str, Any]:
    return archive.manifest
