"""Labels of which some may be missing, and the votes that they become."""

from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.inputs import as_floats
from splkit._estimator.labels import UNLABELLED, as_labels, encode, is_missing, require_two_classes
from splkit._estimator.messages import brief
from splkit._estimator.wrappers import refuse_marker_as_class
from splkit._typing import Indexes, Labels, Mask, Vector


class Votes(NamedTuple):
    """Labels in sparse form: vote ``i`` gives row ``rows[i]`` the class ``codes[i]``.

    A row has at most one vote for each class, and votes are sorted by class and then by row.
    """

    rows: Indexes
    codes: Indexes
    weights: Vector
    n_classes: int

    @classmethod
    def pooled(
        cls, rows: Indexes, codes: Indexes, n_classes: int, weights: Vector | None = None
    ) -> "Votes":
        """Add up the labels ``codes`` that were given to ``rows``. In either, -1 is none."""
        cast, span = (rows >= 0) & (codes >= 0), rows.max() + 1
        keys, places = np.unique(codes[cast] * span + rows[cast], return_inverse=True)
        totals = np.bincount(places, None if weights is None else weights[cast])
        return cls(keys % span, keys // span, totals.astype(np.float64), n_classes)

    def find(self, rows: Indexes, codes: Indexes) -> Indexes:
        """Return the vote that each label was added to, or -1 where the row is -1."""
        span = self.rows.max() + 1
        found = np.searchsorted(self.codes * span + self.rows, codes * span + rows)
        return np.where(rows < 0, -1, found)

    def take(self, kept: Mask | Indexes) -> "Votes":
        """Return some of the votes."""
        return Votes(self.rows[kept], self.codes[kept], self.weights[kept], self.n_classes)

    def totals(self, values: Vector | None = None) -> Any:
        """Sum a value per vote over each class. By default, count the votes."""
        return np.bincount(self.codes, values, self.n_classes)


def groups_per_class(groups: Indexes, codes: Indexes, n_classes: int) -> Indexes:
    """Count the distinct groups that have a label of each class. Each label has a group here."""
    return Votes.pooled(groups, codes, n_classes).totals()


def names_a_class(labels: Labels, marker: Any) -> Mask:
    """Find the labels that are not None, NaN or the marker."""
    if isinstance(marker, Sized) and not isinstance(marker, str | bytes):
        raise ValueError(f"unlabeled must be a single value or None; got {brief(marker)}.")
    labelled = ~is_missing(labels)
    if not is_missing(np.array([marker], dtype=object))[0]:
        # An array of class names holds -1 and NaN as text, and a file's empty cell as "".
        for spelling in (marker, str(marker), "nan", ""):
            labelled[labelled] = labels[labelled] != spelling
    return labelled


def is_labelled(labels: Labels, marker: Any) -> Mask:
    """Find the labels that name a class. At least one must."""
    labelled = names_a_class(labels, marker)
    if not labelled.any():
        raise ValueError(f"y has no labelled row: every label is None, NaN or {brief(marker)}.")
    return labelled


def encode_partial(labels: Labels, marker: Any) -> tuple[Labels, Indexes]:
    """Return the sorted classes, and each row's place in them or ``UNLABELLED``."""
    labelled = is_labelled(labels, marker)
    if marker is not None:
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
    return classes, codes


def weighted_codes(classes: Labels, codes: Indexes, weights: Vector) -> tuple[Indexes, Indexes]:
    """Return the classes that have weight, and each label's place among those or -1."""
    labelled = codes != UNLABELLED
    has_weight = require_two_classes(classes, codes[labelled], weights[labelled]) > 0
    places = np.where(has_weight, np.cumsum(has_weight) - 1, UNLABELLED)
    return np.flatnonzero(has_weight), np.where(labelled, places[codes], UNLABELLED)


def with_named_classes(
    prior: Any, classes: Labels, codes: Indexes, marker: Any
) -> tuple[Labels, Indexes]:
    """Add the classes that only a mapping of shares names, and number the labels again."""
    names, known = [*prior.keys()] if hasattr(prior, "keys") else [], classes.tolist()
    extra = [name for name in names if name not in known]
    if not extra or len(names) - len(extra) < len(known):  # ``as_prior`` refuses the latter.
        return classes, codes
    for name in extra:
        if not names_a_class(np.fromiter([name], object), marker)[0]:
            raise ValueError(
                f"class_prior has the key {brief(name)}, which marks a row with no label. "
                "Give the shares of the classes alone."
            )
    try:
        classes, places = encode(as_labels(known + extra, len(names), "class_prior"))
    except ValueError as error:
        raise ValueError(
            f"class_prior has the keys {brief(extra)}, which cannot be classes beside "
            f"y's {brief(known)}."
        ) from error
    return classes, np.where(codes == UNLABELLED, UNLABELLED, places[codes])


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


def require_plain_marker(classes: Labels, name: str) -> None:
    """Refuse a class -1 that may well be meant to mark rows with no label. Beside 1 it is not."""
    if classes.dtype.kind in "if" and classes[:1].tolist() == [-1] and classes.tolist() != [-1, 1]:
        raise ValueError(
            f"{name} holds -1, which may be a class or may mark rows that have no label. Pass "
            "unlabeled=-1 if it marks them, or unlabeled=None if it is a class."
        )
