"""Self-paced learning: the weight of a loss, and what becomes of scores and weights by stage."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit.evaluation import accuracy
from splkit.plot.canvas import VERBATIM, Axes, axes, legend, matplotlib, require_fitted, style
from splkit.self_paced import ESPLClassifier, SPLClassifier
from splkit.self_paced.regularizers import BUILT_IN, resolve


def weight_curves(
    regularizers: Mapping[str, Any] | None = None, *, age: float = 1.0, ax: Axes | None = None
) -> Axes:
    """Draw the weight that each self-paced regulariser gives a row, against the row's loss.

    Parameters
    ----------
    regularizers : dict or None, default None
        By name, values of ``ESPLClassifier``'s ``regularizer``. None draws the five built-in ones.
    age : float, default 1.0
        The loss at which the weights reach 0.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    stage_weights : The weights that a fitted model gave its rows.

    Examples
    --------
    >>> import splkit
    >>> ax = splkit.plot.weight_curves({"Hard": "hard", "Soft": "linear"})
    """
    named = {name: name for name in BUILT_IN} if regularizers is None else regularizers
    losses = parameters.positive("age", age) * np.linspace(0, 1.25, 501)
    curves = {
        name: resolve(each).weights(losses.copy(), age)
        for name, each in parameters.by_name("regularizers", named).items()
    }
    ax = _draw_curves(ax, curves, losses, markevery=slice(100, 400, 80))
    ax.set(xlabel="Loss", ylabel="Weight", xlim=(0, losses[-1]))
    return ax


def pace_curves(
    models: Mapping[str, SPLClassifier | ESPLClassifier],
    X: Any,
    y: Any,
    *,
    metric: Callable[[Any, Any], float] = accuracy,
    ax: Axes | None = None,
) -> Axes:
    """Draw each model's score at every self-paced stage.

    SPL is scored on that stage alone, and ESPL on its ensemble of the stages so far.

    Parameters
    ----------
    models : dict
        Fitted ``SPLClassifier`` or ``ESPLClassifier`` objects, by name.
    X : array or data frame of shape (n_rows, n_features)
        The rows to score on.
    y : array of shape (n_rows,)
        Their true classes.
    metric : callable, default accuracy
        A function of ``(y_true, y_pred)``.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    stage_weights : The rows' weights at each stage.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import splkit
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> noisy = splkit.datasets.flip_labels(y, 0.1)
    >>> ax = splkit.plot.pace_curves({"SPL": splkit.SPLClassifier().fit(X, noisy)}, X, y)
    """
    curves = {}
    for name, model in parameters.by_name("models", models).items():
        require_fitted(model, SPLClassifier, ESPLClassifier)
        curves[name] = [metric(y, predicted) for predicted in model.staged_predict(X)]
    ax = _draw_curves(ax, curves)
    ax.set_ylabel(getattr(metric, "__name__", "score").capitalize(), **VERBATIM)
    _number_the_stages(ax)
    return ax


def stage_weights(
    model: SPLClassifier | ESPLClassifier, groups: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each training row's weight at every self-paced stage, with the easiest rows on top.

    Parameters
    ----------
    model : SPLClassifier or ESPLClassifier
        A fitted model.
    groups : array of shape (n_rows,) or None, default None
        A name for each training row, such as its class. Each name gets a band of its own.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    pace_curves : The score at each stage.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import splkit
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> noisy = splkit.datasets.flip_labels(y, 0.1)
    >>> ax = splkit.plot.stage_weights(splkit.SPLClassifier().fit(X, noisy), noisy != y)
    """
    require_fitted(model, SPLClassifier, ESPLClassifier)
    weights = np.column_stack([stage.weights for stage in model.stages_])
    labels = np.zeros(len(weights)) if groups is None else np.asarray(groups)
    if labels.shape != (len(weights),):
        raise ValueError(f"groups must have a name for each of the {len(weights)} training rows.")
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ordered = weights[np.lexsort([-weights.sum(axis=1), codes])]

    ax = axes(ax)
    image = ax.imshow(ordered, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.035, 1)), label="Weight")
    ax.set_ylabel("Training rows, easiest first")
    _number_the_stages(ax)
    if groups is not None:
        ends = np.cumsum(sizes) - 0.5
        ax.set_yticks(ends - sizes / 2, list(map(str, names)), **VERBATIM)
        ax.tick_params("y", length=0)
        for end in ends[:-1]:
            ax.axhline(end, color=style(1)["color"], linewidth=1.2)
    return ax


def _draw_curves(ax: Axes | None, curves: Mapping[str, Any], *x: Any, **look: Any) -> Axes:
    ax = axes(ax)
    for number, values in enumerate(curves.values()):
        ax.plot(*x, values, markersize=5, **style(number), **look)
    legend(ax, [(name, style(number)) for number, name in enumerate(curves)])
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _number_the_stages(ax: Axes) -> None:
    ax.set_xlabel("Stage")
    ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator(12, integer=True, min_n_ticks=1))
