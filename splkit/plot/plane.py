"""Classifiers of two columns: their regions, their suspects and their kernel widths."""

import copy
import math
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import as_matrix, frame_names, text_names
from splkit._estimator.labels import UNLABELLED, as_labels, is_missing
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.frames import conform
from splkit.plot.canvas import (
    GREY,
    INK,
    VERBATIM,
    Axes,
    Entry,
    axes,
    legend,
    legend_width,
    matplotlib,
    require_fitted,
    style,
)
from splkit.self_paced import ESPLClassifier
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier

_CELLS, _MARGIN = 300, 0.08
_HALO = {"markeredgecolor": "white", "markeredgewidth": 0.4, "zorder": 3}
_DOT = {"marker": ".", "color": "#666666", "markeredgewidth": 0.2}
_RING = {"marker": "o", "color": INK, "fillstyle": "none", "markeredgewidth": 0.8, "zorder": 4}


def decision_surface(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Shade the region that a classifier gives each class, and mark the rows by their labels.

    Parameters
    ----------
    model : classifier
        Any classifier that was fitted to two columns, from any library.
    X : array or data frame of shape (n_rows, 2)
        The rows to draw. They set the extent of the picture.
    y : array of shape (n_rows,)
        Their labels. Unlabelled rows are drawn grey.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    suspect_labels, kernel_widths : The same picture, with more drawn on it.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import splkit
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> ax = splkit.plot.decision_surface(splkit.SVC().fit(X, y), X, y)
    """
    require_fitted(model)
    return _draw_surface(model, X, y, ax)


def suspect_labels(
    model: ESPLClassifier, X: Any, y: Any, *, threshold: float = 0.5, ax: Axes | None = None
) -> Axes:
    """Draw the decision surface, and ring each training row whose label is probably wrong.

    Parameters
    ----------
    model : ESPLClassifier
        A fitted model.
    X : array or data frame of shape (n_rows, 2)
        The rows that it was fitted to.
    y : array of shape (n_rows,)
        Their labels.
    threshold : float, default 0.5
        The least ``mislabel_proba_`` that gets a ring, from 0 to 1.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    splkit.find_label_issues : List the suspect rows, for any number of columns.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import splkit
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> noisy = splkit.datasets.flip_labels(y, 0.1)
    >>> ax = splkit.plot.suspect_labels(splkit.ESPLClassifier().fit(X, noisy), X, noisy)
    """
    require_fitted(model, ESPLClassifier)
    points = _training_points(X, len(model.mislabel_proba_))
    suspects = points[model.mislabel_proba_ >= parameters.number("threshold", threshold, 0, 1)]
    ax = _draw_surface(model, X, y, ax, ("suspect", _RING))
    _mark(ax, suspects, 1.9 * _size(points), _RING)
    return ax


def kernel_widths(
    model: MKDPDClassifier | LapRLSClassifier, X: Any, y: Any, *, ax: Axes | None = None
) -> Axes:
    """Draw the decision surface, and a circle of radius ``sigma_`` around each training row.

    The circles become ovals if the model scaled or whitened the columns.

    Parameters
    ----------
    model : MKDPDClassifier or LapRLSClassifier
        A fitted model whose metric is not "cosine".
    X : array or data frame of shape (n_rows, 2)
        The rows that it was fitted to.
    y : array of shape (n_rows,)
        Their labels.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    splkit.geometry.kernel_widths : Compute such widths from a density.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import splkit
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> y[10:] = -1
    >>> ax = splkit.plot.kernel_widths(splkit.MKDPDClassifier.paper().fit(X, y), X, y)
    """
    require_fitted(model, MKDPDClassifier, LapRLSClassifier)
    if model.metric == "cosine":
        raise ValueError("With metric='cosine' a width is an angle, which no circle can show.")
    points = _training_points(X, len(model.transduction_))
    if model._transformer.sources is not None:
        raise ValueError("This picture needs a model of two numeric columns without gaps.")
    sigma = np.broadcast_to(model.sigma_, len(points))
    scaler = model._scaled[-1].scaler

    ax = _draw_surface(model, X, y, ax, ("width σ", _RING | {"color": GREY, "markersize": 11}))
    look = {"color": INK, "linewidth": 0.5, "alpha": min(0.6, 4.5 / math.sqrt(len(points)))}
    turn = np.linspace(0, 2 * np.pi, 65)
    outline = np.column_stack([np.cos(turn), np.sin(turn)])
    outlines = scaler.undo(scaler(points)[:, None] + sigma[:, None, None] * outline)
    ax.add_collection(matplotlib("collections").LineCollection(outlines, **look), autolim=False)
    if scaler.scales is None:
        ax.set_aspect("equal")
    return ax


def _points(X: Any) -> Matrix:
    points = as_matrix(X)
    if points.shape[1] != 2:
        raise ValueError(
            f"This picture needs X with 2 columns, but it has {points.shape[1]}. "
            "Choose or project onto two, and fit a model to those."
        )
    return points


def _training_points(X: Any, n_fitted: int) -> Matrix:
    if len(points := _points(X)) != n_fitted:
        raise ValueError(
            f"X must be the {n_fitted} rows that the model was fitted to, but has {len(points)}."
        )
    return points


def _draw_surface(model: Any, X: Any, y: Any, ax: Axes | None, *overlays: Entry) -> Axes:
    """Draw the regions and the rows, with a legend that ends in ``overlays``."""
    points = _points(X)
    codes = _codes(model, as_labels(y, len(points)))
    spans = np.ptp(points, axis=0)
    margins = _MARGIN * np.where(spans > 0, spans, 1)
    across, up = np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, _CELLS).T
    predicted = _predict_grid(model, X, across, up)

    labelled = codes != UNLABELLED
    entries = [(name, style(code)) for code, name in enumerate(model.classes_)]
    entries += [*([] if labelled.all() else [("no label", _DOT)]), *overlays]
    ax, size = axes(ax, 5.2 + legend_width(entries), 4.4), _size(points[labelled])
    for code, name in enumerate(model.classes_):
        if (inside := _softened(predicted == name)).max() > 0.5:
            ax.contourf(across, up, inside, [0.5, 2], colors=style(code)["color"], alpha=0.16)
            ax.contour(across, up, inside, [0.5], colors=GREY, linewidths=0.6)
        _mark(ax, points[codes == code], size, style(code) | _HALO)
    _mark(ax, points[~labelled], _size(points), _DOT)

    keys = [(name, look | {"linestyle": "none"}) for name, look in entries]
    legend(ax, keys, handletextpad=0.2, columnspacing=0.6)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    if (names := text_names(frame_names(X))) is not None:
        ax.set_xlabel(names[0], **VERBATIM)
        ax.set_ylabel(names[1], **VERBATIM)
    return ax


def _codes(model: Any, labels: Any) -> Indexes:
    """Return each row's place among the model's classes, or ``UNLABELLED``."""
    places = {getattr(model, "unlabeled", -1): UNLABELLED}
    places |= {name: code for code, name in enumerate(model.classes_)}
    codes, given = np.full(len(labels), UNLABELLED), ~is_missing(labels)
    try:
        codes[given] = [places[label] for label in labels[given].tolist()]
    except KeyError as label:
        raise ValueError(f"y holds {label}, which is not among {model.classes_}.") from None
    return codes


def _predict_grid(model: Any, X: Any, across: Vector, up: Vector) -> Any:
    if hasattr(model, "out_of_sample"):  # The other ways would learn from the grid itself.
        model = copy.copy(model).set_params(out_of_sample="unlearn")
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    rows = type(X)(grid, columns=X.columns) if hasattr(X, "iloc") else conform(grid, X)
    return np.reshape(model.predict(rows), (len(up), len(across)))


def _softened(mask: Any) -> Matrix:
    """Average each cell with its neighbours, so that a contour does not show the grid's steps."""
    padded = np.pad(mask, 1, "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).mean(axis=(2, 3))


def _size(points: Matrix) -> float:
    """Return a marker's diameter in points: the more rows, the smaller."""
    return float(np.clip(21 / (len(points) + 1) ** 0.25, 2.5, 9))


def _mark(ax: Axes, points: Matrix, size: float, look: dict[str, Any]) -> None:
    ax.plot(*points.T, linestyle="none", markersize=size, **look)
