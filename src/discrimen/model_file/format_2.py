"""The migration of a manifest from format 2 to format 3. Keys that it does not know pass through."""

from collections.abc import Callable
from typing import Any

import numpy as np

from discrimen.model_file.archive import ArchiveReader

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

    return migrated(archive.manifest)


def _frequencies(fields: Fields, archive: ArchiveReader) -> Fields:
    """The column was counted among the categorical ones."""
    column = archive.manifest["n_numeric"] + fields.pop("column")
    n_levels = len(archive.array(fields["log_frequencies"], None, None))
    return fields | {"coding": {"kind": "level", "column": column, "n_levels": n_levels}}


def _gap_frequencies(fields: Fields, archive: ArchiveReader) -> Fields:
    coding = {"kind": "presence", "column": fields.pop("column")}
    return fields | {"kind": "frequencies", "coding": coding}


def _limits(fields: Fields, archive: ArchiveReader) -> Fields:
    """A value past the limits stays unknown, and they are also where the warning begins."""
    sentinels = {"sentinel_columns": fields.pop("marked_columns"), "sentinels": fields.pop("markers")}
    added = {"far_low": fields["low"], "far_high": fields["high"], "always_filled": archive.lend(np.empty(0))}
    return fields | sentinels | added | {"kind": "ranges", "clips": False, "missing_shares": None}


def _hedged(fields: Fields, archive: ArchiveReader) -> Fields:
    share = min(fields.pop("doubt"), 1 - 1e-15)
    n_classes = len(archive.array(fields["training_priors"], None))
    return fields | {"kind": "smoothed", "floors": archive.lend(np.full(n_classes, share / (1 - share)))}


def _pool(fields: Fields, archive: ArchiveReader) -> Fields:
    """Two scorers with their posteriors kept above e⁻²⁰, which gave way to the first as it stood."""
    base, flexible, priors = (fields.pop(key) for key in ("base", "flexible", "training_priors"))
    floors = archive.lend(np.exp(-20) / archive.array(priors, None, positive=True))
    floored = {"kind": "smoothed", "floors": floors, "training_priors": priors}
    return fields | {
        "kind": "stack",
        "scorers": [floored | {"scorer": base}, floored | {"scorer": flexible}, base],
        "weights": archive.lend(np.array([[*fields["weights"], 0]], np.float64)),
        "offsets": archive.lend(archive.array(fields["offsets"], None)[None]),
        "fallback": archive.lend(np.array([0.0, 0, 1])),
        **dict.fromkeys(["calibrated", "informative"], archive.lend(np.empty(0))),
    }


# The kinds of part that format 3 writes differently.
_PARTS: dict[str, Callable[[Fields, ArchiveReader], Fields]] = {
    "limits": _limits,
    "hedged": _hedged,
    "pool": _pool,
    "frequencies": _frequencies,
    "gap_frequencies": _gap_frequencies,
}
