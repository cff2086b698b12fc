"""A review: the classes that its labels confuse, and its estimates as the answers came in."""

from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit.plot.canvas import INK, VERBATIM, Axes, axes, legend, matplotlib, short_name, style
from splkit.review import Review


def confusions(
    review: Review, *, annotator: Any = None, n_classes: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw how many labels of each true class are expected to name each other class.

    Parameters
    ----------
    review : Review
    annotator : str, int or None, default None
        Whose votes to count. None counts everyone's.
    n_classes : int, default 12
        The most classes to draw. Those of the commonest confusions are kept.
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    splkit.Review.confusions : The same figures as a table.

    Examples
    --------
    >>> import splkit
    >>> review = splkit.Review([[0.0], [0.1], [1.0], [1.1]], ["a", "a", "a", "b"])
    >>> review.tell([2], ["b"])
    >>> ax = splkit.plot.confusions(review)
    """
    _require_review(review)
    table = review.confusions if annotator is None else review.confusions_of(annotator)
    true, given = (
        np.searchsorted(review.classes, np.asarray(table[name]).astype(review.classes.dtype))
        for name in ("true_label", "given_label")
    )
    counts = np.zeros((len(review.classes),) * 2)
    counts[true, given] = np.asarray(table["count"])
    ranked = dict.fromkeys([*np.column_stack([true, given]).ravel(), *range(len(counts))])
    kept = sorted([*ranked][: parameters.integer("n_classes", n_classes, 2)])
    if not kept:
        raise ValueError("This review has no labels yet, so there are no confusions to draw.")
    counts, side = counts[np.ix_(kept, kept)], 2.5 + 0.35 * len(kept)

    ax, top = axes(ax, side, side), max(counts.max(), 1)
    ax.imshow(counts, cmap="Blues", vmin=0, vmax=top)
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        colour = "white" if count > 0.6 * top else INK
        ax.text(column, row, f"{max(count, 1):,.0f}", ha="center", va="center", color=colour)
    names = [short_name(name) for name in review.classes[kept]]
    ax.set_xticks(range(len(kept)), names, rotation=45, ha="right", **VERBATIM)
    ax.set_yticks(range(len(kept)), names, **VERBATIM)
    ax.set(xlabel="Given label", ylabel="True class", title="Wrong labels expected")
    return ax


def estimates(review: Review, *, ax: Axes | None = None) -> Axes:
    """Draw the accuracy and the noise rate, with their 90% intervals, against the answers spent.

    Parameters
    ----------
    review : Review
    ax : matplotlib.axes.Axes or None, default None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    splkit.Review.history : The same figures as a table.

    Examples
    --------
    >>> import splkit
    >>> review = splkit.Review([[0.0], [0.1], [1.0], [1.1]], ["a", "a", "a", "b"])
    >>> review.tell([2], ["b"])
    >>> ax = splkit.plot.estimates(review)
    """
    _require_review(review)
    history, ax, entries = review.history(), axes(ax, 7.0), []
    for number, name in enumerate(("accuracy", "noise_rate")):
        value, low, high = (np.asarray(history[name + end]) for end in ("", "_low", "_high"))
        if (known := ~np.isnan(value)).any():
            answers, look = np.asarray(history["answers"])[known], style(number)
            ax.plot(answers, value[known], **look)
            ax.fill_between(answers, low[known], high[known], color=look["color"], alpha=0.2, lw=0)
            if len(answers) == 1:  # A band would have no width.
                ax.vlines(answers, low[known], high[known], look["color"], alpha=0.2, lw=8)
                ax.set_xlim(-1, answers[0] + 10)
            entries.append((name.replace("_", " ").capitalize(), look))
    ax.set(xlabel="Answers", ylabel="Estimate, with its 90% interval", ylim=(0, 1))
    ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    ax.yaxis.set_major_formatter(matplotlib("ticker").PercentFormatter(1))
    if entries:
        legend(ax, entries)
    return ax


def _require_review(review: Any) -> None:
    if not isinstance(review, Review):
        raise TypeError(f"This picture needs a Review; got {type(review).__name__}.")
