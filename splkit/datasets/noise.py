"""Add label noise, for experiments."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import as_floats
from splkit._estimator.labels import as_labels, encode
from splkit._estimator.messages import brief
from splkit._typing import Labels, Matrix


def flip_labels(y: Any, rate: Any, random_state: Any = None) -> Labels:
    """Return a copy of ``y`` in which some labels are changed to another class.

    Parameters
    ----------
    y : array of shape (n_rows,)
        The true labels.
    rate : float, dict or array of shape (n_classes, n_classes)
        A float is the share of each class to flip, to other classes that are drawn evenly. A dict
        gives that share for each class. An array is a confusion matrix, whose row ``i`` holds the
        shares of class ``i`` that get each label. Classes are in sorted order, and rows sum to 1.
    random_state : int, Generator, RandomState or None, default None
        The seed that picks the rows and their new labels. None is a fixed seed.

    Returns
    -------
    ndarray of shape (n_rows,)
        The noisy labels. Comparing them with ``y`` finds the changed rows.

    See Also
    --------
    splkit.find_label_issues : Find wrong labels.

    Examples
    --------
    >>> import numpy as np
    >>> from splkit.datasets import flip_labels
    >>> y = np.repeat(["cat", "dog"], 50)
    >>> int(np.sum(flip_labels(y, 0.2) != y))
    20
    """
    labels = as_labels(y)
    classes, codes = encode(labels)
    confusion = _as_confusion(rate, len(classes)) if np.ndim(rate) else None
    if confusion is not None:
        rate = dict(zip(classes.tolist(), 1 - confusion.diagonal(), strict=True))
    rates = rate if isinstance(rate, Mapping) else dict.fromkeys(classes.tolist(), rate)
    if unknown := [label for label in rates if label not in classes.tolist()]:
        raise ValueError(
            f"rate names {brief(unknown)}, not among the classes {brief(classes.tolist())}."
        )
    random, flipped, owed = parameters.generator(random_state), labels.copy(), 0.0
    for code, label in enumerate(classes.tolist()):
        rows = np.flatnonzero(codes == code)
        due = parameters.number("rate", rates.get(label, 0), 0, 1) * len(rows)
        # Carry the rounding error to the next class, or many small classes could get no flips.
        count = min(max(round(due + owed), math.floor(due)), math.ceil(due))
        owed += due - count
        if confusion is None or not count:
            others = (code + random.integers(1, len(classes), count)) % len(classes)
        else:
            chances = confusion[code] * (np.arange(len(classes)) != code)
            others = random.choice(len(classes), count, p=chances / chances.sum())
        flipped[random.choice(rows, count, replace=False)] = classes[others]
    return flipped


def _as_confusion(rate: Any, n_classes: int) -> Matrix:
    matrix = as_floats(rate, "rate")
    if matrix.shape != (n_classes, n_classes):
        raise ValueError(
            f"A confusion matrix must have shape {(n_classes, n_classes)}, not {matrix.shape}."
        )
    if not (((matrix >= 0) & (matrix <= 1)).all() and np.allclose(matrix.sum(axis=1), 1)):
        raise ValueError("Each row of a confusion matrix must hold shares that sum to 1.")
    return matrix / matrix.sum(axis=1, keepdims=True)
