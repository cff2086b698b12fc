"""Class labels of any kind, and the integer codes that stand for them inside."""

import numbers
import warnings
from typing import Any

import numpy as np

from splkit._estimator.sparse import is_scipy_sparse
from splkit._typing import Indexes, Labels, Mask, Vector
from splkit.exceptions import DataConversionWarning

UNLABELLED = -1


def as_labels(y: Any, n_rows: int) -> Labels:
    """Return one label per row, each of the type that it was given in."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_scipy_sparse(y):
        raise TypeError("y is sparse. Pass a 1-D array with one class label per row.")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # NumPy turns a list's -1 or NaN into text when it sits among class names.
        objects = np.asarray(y, dtype=object)
        labels = labels if all(isinstance(label, str) for label in objects.flat) else objects
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(DataConversionWarning(message), stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with a label per row, but has shape {labels.shape}."
        )
    if len(labels) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but y has {len(labels)}: inconsistent numbers of samples."
        )
    return labels


def encode(labels: Labels) -> tuple[Labels, Indexes]:
    """Return the sorted classes, of which there are at least two, and each row's place in them."""
    missing = is_missing(labels)
    if missing.any():
        raise ValueError(
            f"y contains NaN or None at row {np.argmax(missing)}. Drop the unlabelled rows, "
            "or learn from them with MKDPDClassifier."
        )
    try:
        classes = np.unique(labels)
    except TypeError as error:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(f"y mixes labels of types {kinds}, which cannot be sorted.") from error
    codes = np.searchsorted(classes, labels)
    if classes.dtype == object and all(isinstance(label, numbers.Real) for label in classes):
        classes = np.array(classes.tolist())
    if (
        classes.dtype.kind in "fc"
        and not (np.isfinite(classes) & (classes == classes.real.round())).all()
    ):
        raise ValueError(
            "Unknown label type: y is continuous, or contains infinity. A classifier needs "
            "discrete classes, such as whole numbers or names."
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. At least two are needed.")
    return classes, codes


def is_missing(labels: Labels) -> Mask:
    """Find None, NaN and pandas' NA."""
    if labels.dtype != object:
        return labels != labels
    # NA is neither equal nor unequal to itself: comparing it returns NA again.
    reflexive = (label is not None and label == label for label in labels)
    return np.array([same is not True and same is not np.True_ for same in reflexive], dtype=bool)


def require_comparable(true: Labels, predicted: Labels) -> None:
    """Refuse labels that could never equal the predictions, and would be scored as errors."""
    if is_missing(true).any() or is_missing(predicted).any():
        raise ValueError("A label is NaN or None. Drop the unlabelled rows before scoring.")
    if isinstance(true[0], str) != isinstance(predicted[0], str):
        raise ValueError("Of the true and the predicted labels, one is text and the other numbers.")


def require_two_classes(classes: Labels, codes: Indexes, weights: Vector) -> Vector:
    """Return each class's total weight, which at least two classes must have."""
    totals = np.bincount(codes, weights, len(classes)).astype(np.float64)
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            f"At most one class has any weight ({classes[totals > 0].tolist()}). "
            "At least two classes are needed."
        )
    return totals
