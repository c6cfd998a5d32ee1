"""What the plots share: colours, names as plain text, points and their key."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from discrimen.errors import printable, require_extra
from discrimen.rows.arrays import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers take over when they run out.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444")
_MARKERS = "os^DvP"
GUIDE: dict[str, Any] = {"color": "#777777", "linestyle": "--", "linewidth": 1}
SLANTED: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}


def canvas(ax: "Axes | None") -> "Axes":
    require_extra("plot", "matplotlib")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def plain(name: object, longest: int = 28) -> str:
    """A name that Matplotlib will not read as mathematics, cut in the middle if it is long."""
    text = printable(name)
    half = longest // 2
    short = text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
    return short.replace("$", r"\$")


def draw_points(ax: "Axes", points: Floats, codes: Indices, n_classes: int) -> list["Artist"]:
    size = float(np.clip(9000 / len(points), 8, 24))
    return [
        ax.scatter(
            points[codes == k, 0],
            points[codes == k, 1],
            s=size,
            color=colour(k),
            marker=_MARKERS[k % len(_MARKERS)],
            alpha=0.4 + size / 60,
            linewidths=0,
            rasterized=True,
            zorder=2 - np.mean(codes == k),  # A rare class lies on top.
        )
        for k in range(n_classes)
    ]


def draw_key(ax: "Axes", marks: Sequence["Artist"], names: Iterable[str], place: Any) -> None:
    # Names go in afterwards, since a legend may skip those that start with an underscore.
    key = ax.legend(marks, ["."] * len(marks), fontsize="small", markerscale=1.6, loc=place)
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(name)


def sample_note(n_drawn: int, n_rows: int) -> str:
    return f"\nDrawn: {n_drawn:,} of {n_rows:,} rows, evenly by class" if n_drawn < n_rows else ""


class Tag(NamedTuple):
    """A name to write in a plot."""

    place: Floats
    name: object
    colour: str | None  # of its frame; None for white on black


def write_names(ax: "Axes", tags: Iterable[Tag]) -> None:
    """Write each name at its place, or on a line from it where an earlier name is in the way."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    corner = limits[:, 0]
    # Sizes and positions are in points from that corner.
    extent = np.array([ax.bbox.width, ax.bbox.height]) * 72 / ax.figure.dpi
    points_per_unit = extent / np.ptp(limits, axis=1)
    turns = np.arange(300)
    spiral = 5 * np.sqrt(turns)[:, None] * np.column_stack([np.sin(2.4 * turns), np.cos(2.4 * turns)])

    centres = np.empty((0, 2))
    sizes = np.empty((0, 2))
    for tag in tags:
        name = plain(tag.name)
        size = np.array([6 * len(name) + 8, 16])
        tried = np.clip((tag.place - corner) * points_per_unit + spiral, size / 2, extent - size / 2)
        overlaps = (np.abs(tried[:, None] - centres) < (size + sizes) / 2).all(axis=2)
        centre = tried[overlaps.sum(axis=1).argmin()]
        centres = np.vstack([centres, centre])
        sizes = np.vstack([sizes, size])

        x, y = corner + centre / points_per_unit
        ax.plot(
            [tag.place[0], x], [tag.place[1], y], color="black", linewidth=0.6, scalex=False, scaley=False
        )
        ink, paper = ("black", "white") if tag.colour else ("white", "black")
        frame = {"boxstyle": "round,pad=0.2", "fc": paper, "ec": tag.colour, "lw": 1.3}
        ax.text(x, y, name, ha="center", va="center", fontsize=8.5, color=ink, bbox=frame)
