"""Posterior and decision regions over two features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.plots.style import Tag, canvas, colour, draw_points, plain, sample_note, write_names
from discrimen.bayes.decision import least_risk
from discrimen.bayes.loss import Loss, align_loss
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, listing
from discrimen.model import Predictor, classifier_of
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import find_labels, read_labels
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# The grid gets coarser as grid points × features × classes passes this.
_GRID_WORK = 4_000_000


def plot_regions(
    model: Predictor,
    X: Any,
    y: ArrayLike,
    *,
    features: Sequence[str | int] | None = None,
    loss: Loss | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot where each class is most probable over two features, and where each action is best.

    The shade deepens with the posterior. Other features count as unknown: they are averaged out, not held
    at one value. At most about 2,000 rows are drawn as points.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    features : pair of names or positions, optional
        Two of the model's numeric features. Needed when it has more than two.
    loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
        Adds the boundaries between actions in black, and names each action in its region.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, Predictor):
        raise InputError(f"model is a {type(model).__name__}. Give one of discrimen's models or estimators.")
    classifier = classifier_of(model)
    columns = _two_columns(classifier.features.names, features)
    rows = Rows(classifier.features.read(X).numbers, read_labels(y))
    check_cells(rows.numbers, range(len(rows)), allow_missing=True)
    classes = classifier.classes
    aligned = None if loss is None else align_loss(loss, len(classes), classes, square_means_classes=True)
    return draw_regions(canvas(ax), classifier, rows, columns, aligned)


def _two_columns(names: Sequence[str], wanted: Sequence[str | int] | None) -> list[int]:
    pair = [names.index(each) if each in names else each for each in (names if wanted is None else wanted)]
    columns = [int(j) for j in pair if not isinstance(j, str) and 0 <= j < len(names)]
    if len(pair) != 2 or len(set(columns)) != 2:
        raise InputError(f"Pass features= with two different names or positions among {listing(names)}.")
    return columns


def draw_regions(
    ax: "Axes", classifier: Classifier, rows: Rows, columns: Sequence[int], loss: tuple[Labels, Floats] | None
) -> "Axes":
    classes = classifier.classes
    names = classifier.features.names
    pairs = _pairs(classifier, rows, columns)
    shown = Sample.of(pairs).rows
    codes = shown.labels.levels[shown.labels.codes]
    grid = _grid(shown.numbers, len(names) * len(classes))
    posteriors = _posteriors(classifier, grid, columns)
    most_probable = posteriors.argmax(axis=-1)

    _shade(ax, grid, posteriors)
    _boundaries(ax, grid, posteriors, 1 - np.eye(len(classes)), colors="#777777", linewidths=0.7)
    draw_points(ax, shown.numbers, codes, len(classes))
    left, bottom = grid[0, 0]
    right, top = grid[-1, -1]
    ax.set(xlim=(left, right), ylim=(bottom, top))
    for axis, j in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        axis.set_label_text(plain(names[j]))
        if names[j] in classifier.features.dates:
            _tick_dates(axis)

    # A class is named in the middle of its region, or among its points if it wins nowhere.
    class_places = {k: np.median(shown.numbers[codes == k], axis=0) for k in np.unique(codes).tolist()}
    class_places |= _middles(grid, most_probable)
    tags = []
    title = "Shading: the most probable class"
    if loss is not None:
        actions, losses = loss
        chosen, _ = least_risk(posteriors, losses)
        _boundaries(ax, grid, posteriors, losses, colors="black", linewidths=1.5)
        namesakes = find_labels(actions, classes)
        for action, place in _middles(grid, chosen).items():
            tags.append(Tag(place, actions[action], None))
            if (most_probable[chosen == action] == namesakes[action]).all():  # One name then serves both.
                class_places.pop(namesakes[action], None)
        title += "\nBlack lines and labels: the least costly action"
    tags += [Tag(place, classes[k], colour(k)) for k, place in class_places.items()]
    write_names(ax, tags)
    ax.set_title(title + sample_note(len(shown), len(pairs)), fontsize="medium")
    return ax


def _shade(ax: "Axes", grid: Floats, posteriors: Floats) -> None:
    from matplotlib.colors import to_rgba_array

    n_classes = posteriors.shape[-1]
    certainty = (posteriors.max(axis=-1) * n_classes - 1) / (n_classes - 1)  # from 0 to 1
    shades = to_rgba_array([colour(k) for k in range(n_classes)])[posteriors.argmax(axis=-1)]
    shades[..., 3] = 0.04 + 0.3 * certainty
    left, bottom = grid[0, 0]
    right, top = grid[-1, -1]
    ax.imshow(
        shades, extent=(left, right, bottom, top), origin="lower", aspect="auto", interpolation="bilinear"
    )


def _tick_dates(axis: "Axis") -> None:
    """At the starts of the longest periods of which three are in view."""
    ends = np.array(axis.get_view_interval()).astype(np.int64).astype("datetime64[s]")
    for unit in "YMDhms":
        first, last = ends.astype(f"datetime64[{unit}]")
        starts = np.arange(first + 1, last + 1)
        if len(starts) >= 3:
            break
    starts = starts[:: 1 + len(starts) // 6]
    axis.set_ticks(starts.astype("datetime64[s]").astype(np.int64), starts.astype(str).tolist())


def _pairs(classifier: Classifier, rows: Rows, columns: Sequence[int]) -> Rows:
    """The rows that have both columns, labelled by the position of their class in the model."""
    positions = find_labels(rows.labels.levels, classifier.classes)
    unseen = rows.labels.levels[positions == MISSING]
    if unseen.size:
        raise InputError(f"The model has no class {listing(unseen)}. Leave those rows out.")
    labels = Coded(np.arange(len(classifier.classes)), rows.labels.recode(positions))
    pairs = Rows(rows.numbers[:, columns], labels).complete()
    if not len(pairs):
        raise InputError(f"No row has both of {classifier.features.list(columns)}. Choose other features.")
    return pairs


def _grid(points: Floats, work_per_point: int) -> Floats:
    """(side, side, 2) places that cover the points, with x varying along each row."""
    side = int(np.clip((_GRID_WORK / work_per_point) ** 0.5, 24, 120))
    low = points.min(axis=0)
    high = points.max(axis=0)
    margin = np.where(high > low, (high - low) / 16, np.maximum(np.abs(low) / 16, 1))
    return np.stack(np.meshgrid(*np.linspace(low - margin, high + margin, side).T), axis=-1)


def _posteriors(classifier: Classifier, grid: Floats, columns: Sequence[int]) -> Floats:
    """With every other column unknown, so that the model integrates it out."""
    places = grid.reshape(-1, 2)
    features = classifier.features
    numbers = np.full((len(places), features.n_numeric), np.nan)
    numbers[:, columns] = places
    unknown = tuple(Coded(levels, np.full(len(places), MISSING)) for levels in features.levels)
    others = ~np.isin(np.arange(features.n_numeric + len(unknown)), columns)
    return classifier.score(Cells(numbers, unknown).without(others), "posterior").reshape(*grid.shape[:2], -1)


def _boundaries(ax: "Axes", grid: Floats, posteriors: Floats, losses: Floats, **style: Any) -> None:
    """Outline where each action is best, as the line where its lead over the next best is zero."""
    # Log regrets are nearly linear between grid points, even where the posteriors jump from 0 to 1.
    regrets = posteriors @ (losses - losses.min(axis=0)).T
    logs = np.log(np.maximum(regrets, np.finfo(np.float64).tiny))
    for action in np.unique(logs.argmin(axis=-1)):
        lead = np.delete(logs, action, axis=-1).min(axis=-1, initial=np.inf) - logs[..., action]
        if lead.min() < 0 < lead.max():
            ax.contour(grid[..., 0], grid[..., 1], lead, [0], **style)


def _middles(grid: Floats, choices: Indices) -> dict[int, Floats]:
    """The point deepest inside the region of each choice that has one."""
    from scipy.ndimage import distance_transform_edt

    middles = {}
    for choice in np.unique(choices).tolist():
        depth = distance_transform_edt(np.pad(choices == choice, 1))[1:-1, 1:-1]
        middles[choice] = grid.reshape(-1, 2)[depth.argmax()]
    return middles
