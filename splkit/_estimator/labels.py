"""Class labels of any kind, and the integer codes that stand for them inside."""

import contextlib
import datetime
import numbers
from typing import Any

import numpy as np

from splkit._estimator.messages import brief, warn
from splkit._estimator.sparse import is_scipy_sparse
from splkit._machine import require_memory
from splkit._typing import Indexes, Labels, Mask, Vector
from splkit.exceptions import DataConversionWarning

UNLABELLED = -1

_FEW_ROWS = 20  # Up to here, scikit-learn finds no number of classes suspicious.
_SEQUENCES = "{} should be a 1d array, but some of its labels are sequences."


def as_labels(y: Any, n_rows: int | None = None, name: str = "y") -> Labels:
    """Return one label per row, each of the type that it was given in."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_scipy_sparse(y):
        raise TypeError(f"{name} is sparse. Pass a 1-D array with one label per row.")
    if isinstance(y, str):
        raise ValueError(
            f"{name} should be a label per row, but is the text {brief(y)}. If that names a column "
            "of X, pass the column itself, and X without it."
        )
    labels = _unconverted(y, name)
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected."
        warn(DataConversionWarning(f"{message} Pass {name}.ravel()."))
        labels = labels[:, 0]
    if labels.ndim != 1 or not len(labels):
        raise ValueError(
            f"{name} should be a 1d array with a label per row, but has shape {labels.shape}."
        )
    if labels.dtype == object and {list, tuple, np.ndarray} & set(map(type, labels)):
        raise ValueError(_SEQUENCES.format(name))
    if n_rows not in (None, len(labels)):
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(labels)}: inconsistent numbers of samples."
        )
    return labels


def encode(labels: Labels) -> tuple[Labels, Indexes]:
    """Return the sorted classes, of which there are at least two, and each row's place in them."""
    missing = is_missing(labels)
    if missing.any():
        raise ValueError(
            f"y contains NaN or None at row {np.argmax(missing)}. Drop the unlabelled rows, "
            "or use ESPLClassifier or MKDPDClassifier."
        )
    classes, codes = name_classes(labels)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {brief(classes.tolist()[0])}. At least two are needed."
        )
    return classes, codes


def name_classes(labels: Labels, name: str = "y") -> tuple[Labels, Indexes]:
    """Return the sorted classes, which must be discrete, and each row's place in them."""
    classes, codes = sort_classes(labels, name)
    if classes.dtype == object and all(isinstance(label, numbers.Real) for label in classes):
        classes = np.array(classes.tolist())
    if (
        classes.dtype.kind in "fc"
        and not (np.isfinite(classes) & (classes == classes.real.round())).all()
    ):
        raise ValueError(
            f"Unknown label type: {name} is continuous, or contains infinity. A classifier needs "
            "discrete classes, such as whole numbers or names."
        )
    return classes, codes


def check_class_count(n_classes: int, n_rows: int, n_bytes: float) -> None:
    """Warn of a target that looks like an id, and refuse a fit of ``n_bytes`` that cannot fit."""
    count = f"y has {n_classes:,} classes in {n_rows:,} rows."
    if n_rows > _FEW_ROWS and 2 * n_classes > n_rows:
        # The first sentence is scikit-learn's, so that a filter for its warning also takes ours.
        warn(
            UserWarning(
                "The number of unique classes is greater than 50% of the number of samples. "
                f"{count} Check that it is not an id or a quantity."
            )
        )
    require_memory(n_bytes, f"{count} Use fewer classes, rows or columns.")


def sort_classes(labels: Labels, name: str = "y") -> tuple[Labels, Indexes]:
    """Return the distinct labels in order, and each row's place among them."""
    with contextlib.suppress(TypeError, ValueError):
        classes = np.unique(labels)
        if (classes[:-1] < classes[1:]).all():  # Sets, say, sort without having an order.
            return classes, np.searchsorted(classes, labels)
    kinds = sorted({type(label).__name__ for label in labels})
    raise ValueError(
        f"{name} mixes labels of types {kinds}, which cannot be sorted."
        if len(kinds) > 1
        else f"{name} holds labels of type {kinds[0]}, which have no order. Use names or numbers."
    )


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
    if (one := _family(true[0])) != (other := _family(predicted[0])):
        raise ValueError(f"The true labels are {one}, but the predicted ones are {other}.")


def require_two_classes(classes: Labels, codes: Indexes, weights: Vector) -> Vector:
    """Return each class's total weight, which at least two classes must have."""
    totals = np.bincount(codes, weights, len(classes)).astype(np.float64)
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            f"At most one class has any weight ({brief(classes[totals > 0].tolist())}). "
            "At least two classes are needed."
        )
    return totals


def _unconverted(y: Any, name: str) -> Labels:
    """Return labels as an array, of objects wherever one dtype for all would change some."""
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist() if np.ma.is_masked(y) else y.data  # A masked label becomes None.
    try:
        labels = np.asarray(y)
    except ValueError as error:
        raise ValueError(_SEQUENCES.format(name)) from error
    if labels.dtype.kind in "US" and not isinstance(y, np.ndarray):
        # NumPy turns a list's -1 or NaN into text when it sits among class names.
        objects = np.asarray(y, dtype=object)
        return labels if all(isinstance(each, str | bytes) for each in objects.flat) else objects
    to_list = getattr(y, "to_list", None) or getattr(y, "to_pylist", None)
    if labels.dtype.kind == "f" and to_list and np.isnan(labels).any():
        # A series turns its integers into floats to make room for NaN.
        return np.array(to_list(), dtype=object)
    return labels


def _family(label: Any) -> str:
    families: dict[str, Any] = {
        "text": str,
        "bytes": bytes,
        "durations": np.timedelta64 | datetime.timedelta,
        "numbers": numbers.Number | np.bool_,
    }
    return next((name for name, kind in families.items() if isinstance(label, kind)), "objects")
