"""The contract between an ensemble and its members.

A member is prepared from the rows alone, so new labels repeat only its ``fit``.
"""

from typing import Annotated, NamedTuple, Protocol, TypeAlias

import numpy as np

from splkit._estimator.labels import UNLABELLED
from splkit._estimator.stored import Within
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix

LARGEST_SCORE = 1e16  # Scores may be squared in float32.
Scores: TypeAlias = Annotated[Matrix, Within(-LARGEST_SCORE, LARGEST_SCORE)]
"""Stored scores, or numbers on their scale."""


class Targets(NamedTuple):
    """The labelled training rows, and for each the share of its labels that each class has."""

    rows: Indexes
    shares: Matrix

    @classmethod
    def of(cls, rows: Indexes, codes: Indexes, n_classes: int) -> "Targets":
        """Pool the labels ``codes`` that were given to ``rows``, which may repeat."""
        labelled = codes != UNLABELLED
        rows, places = np.unique(rows[labelled], return_inverse=True)
        counts = np.zeros((len(rows), n_classes))
        np.add.at(counts, (places, codes[labelled]), 1)
        return cls(rows, counts / counts.sum(axis=1, keepdims=True))

    @property
    def centred(self) -> Matrix:
        """The shares less an even one, so that a score of zero favours no class."""
        return self.shares - 1 / self.shares.shape[1]


class Function(Protocol):
    """All that prediction needs of a fitted member. To be saved, derive from it and be a part."""

    def __call__(self, X: Matrix, team: Team) -> Matrix:
        """Return the scores of new rows, with a column for each class."""


class Fit(NamedTuple):
    """A fitted member."""

    function: Function
    held_out: Matrix
    """Each labelled row's scores when its label is hidden, or NaN where that was not tried."""
    scores: Matrix
    """The scores of all the training rows."""


class Member(Protocol):
    """A family of functions with a penalty, prepared on the training rows."""

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Return the function that minimises its loss on the targets plus the penalty."""
