"""Labels of which some are missing."""

from collections.abc import Sized
from typing import Any

import numpy as np

from splkit._estimator.inputs import as_floats
from splkit._estimator.labels import UNLABELLED, check_class_count, encode, is_missing
from splkit._estimator.messages import brief
from splkit._estimator.wrappers import refuse_marker_as_class
from splkit._typing import Indexes, Labels, Mask, Vector

_BYTES_PER_SCORE = 56  # A fit holds about seven matrices of rows by classes.


def is_labelled(labels: Labels, marker: Any) -> Mask:
    """Find the labels that are not None, NaN or the marker. At least one must be."""
    if isinstance(marker, Sized) and not isinstance(marker, str | bytes):
        raise ValueError(f"unlabeled must be a single value or None; got {brief(marker)}.")
    labelled = ~is_missing(labels)
    if not is_missing(np.array([marker], dtype=object))[0]:
        # An array of class names holds -1 and NaN as text, and a file's empty cell as "".
        for spelling in (marker, str(marker), "nan", ""):
            labelled[labelled] = labels[labelled] != spelling
    if not labelled.any():
        raise ValueError(f"y has no labelled row: every label is None, NaN or {brief(marker)}.")
    return labelled


def encode_partial(labels: Labels, marker: Any) -> tuple[Labels, Indexes]:
    """Return the sorted classes, and each row's place in them or ``UNLABELLED``."""
    labelled = is_labelled(labels, marker)
    refuse_marker_as_class(marker)
    known = labels[labelled]
    if (known == known[0]).all() and (~labelled & ~is_missing(labels)).any():
        raise ValueError(
            f"y has only one class, {brief(known.tolist()[0])}, since {brief(marker)} marks an "
            f"unlabelled row. If {brief(marker)} is a class, pass unlabeled=None and mark such "
            "rows with NaN."
        )
    codes = np.full(len(labels), UNLABELLED)
    classes, codes[labelled] = encode(known)
    check_class_count(len(classes), len(codes), _BYTES_PER_SCORE * len(classes) * len(codes))
    return classes, codes


def as_prior(prior: Any, classes: Labels) -> Vector:
    """Return a user's class shares, as a mapping or in the order of ``classes``, summing to 1."""
    if isinstance(prior, str):
        raise ValueError(
            f"class_prior must be None, a dict by class or an array; got {brief(prior)}."
        )
    if hasattr(prior, "keys"):  # A pandas Series too, whose order may be any.
        prior = dict(prior)
        if set(prior) != set(classes.tolist()):
            raise ValueError(
                f"class_prior has keys {brief(list(prior))}, but y has {brief(classes.tolist())}."
            )
        prior = [prior[label] for label in classes.tolist()]
    shares = as_floats(prior, "class_prior")
    if shares.shape != classes.shape or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(
            f"class_prior needs a positive share for each of {len(classes)} classes; "
            f"got {brief(prior)}."
        )
    return shares / shares.sum()
