"""Self-paced learning: the weight of a loss, and what becomes of scores and weights by stage."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit.evaluation import accuracy
from splkit.plot.canvas import VERBATIM, Axes, axes, legend, matplotlib, require_fitted, style
from splkit.self_paced import ESPLClassifier, SPLClassifier
from splkit.self_paced.regularizers import resolve

_BUILT_IN = ("hard", "linear", "logarithmic", "mixture", "adaptive")


def weight_curves(
    regularizers: Mapping[str, Any] | None = None, *, age: float = 1.0, ax: Axes | None = None
) -> Axes:
    """Draw the weight that each regulariser gives a loss.

    Parameters
    ----------
    regularizers : dict or None
        By name, what ``ESPLClassifier`` takes as ``regularizer``. None is the five built in.
    age : float
        The loss at which the weights reach 0.
    """
    named = {name: name for name in _BUILT_IN} if regularizers is None else regularizers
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
    """Draw each model's score at every stage: SPL's stage alone, and ESPL's stack so far.

    Parameters
    ----------
    models : dict
        Fitted self-paced classifiers, by name.
    X, y
        The rows to score on, and their labels.
    metric : callable
        A function of ``(y_true, y_pred)``.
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
    """Draw each training row's weight at every stage, with the easiest rows on top.

    Parameters
    ----------
    model : SPLClassifier or ESPLClassifier
    groups : array of shape (n_rows,) or None
        A name for each training row, such as its class. Each name gets a band of its own.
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
