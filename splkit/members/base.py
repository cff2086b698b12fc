"""The contract between an ensemble and its members.

A member is prepared from the training rows, so new labels repeat only its ``fit``.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from splkit._estimator.folds import stratified_folds
from splkit._estimator.stored import Within
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.data.labels import Votes

_LIGHTEST = 1e-8
LARGEST_SCORE = 1e16  # Scores may be squared in float32.
Scores: TypeAlias = Annotated[Matrix, Within(-LARGEST_SCORE, LARGEST_SCORE)]
"""Stored scores, or numbers on their scale."""


class Targets(NamedTuple):
    """The labelled training rows, and for each the share of its votes that each class has."""

    rows: Indexes
    shares: Matrix
    weights: Vector
    groups: Indexes
    """Rows with the same number here are held out together."""

    @classmethod
    def of(cls, votes: Votes, groups: Indexes | None = None) -> "Targets":
        """Gather the votes by row. ``groups`` has a number for every training row."""
        rows, places = np.unique(votes.rows, return_inverse=True)
        shares = np.zeros((len(rows), votes.n_classes))
        weights = np.bincount(places, votes.weights, len(rows)).astype(np.float64)
        shares[places, votes.codes] = votes.weights / weights[places]
        numbers = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
        return cls(rows, shares, weights, numbers)

    @property
    def centred(self) -> Matrix:
        """The shares minus ``1 / n_classes``, so that a score of zero favours no class."""
        return self.shares - 1 / self.shares.shape[1]

    @property
    def relative_weights(self) -> Vector:
        """The weights over their mean, kept clear of zero."""
        return np.maximum(self.weights / self.weights.mean(), _LIGHTEST)

    def votes(self) -> Votes:
        """Return a vote for each class that has a share in a row."""
        places, codes = np.divmod(np.flatnonzero(self.shares != 0), self.shares.shape[1])
        places, codes = (each[np.argsort(codes, kind="stable")] for each in (places, codes))
        weights = self.weights[places] * self.shares[places, codes]
        return Votes(self.rows[places], codes, weights, self.shares.shape[1])

    def take(self, kept: Mask | Indexes | slice) -> "Targets":
        """Return some of the rows."""
        return Targets._make(each[kept] for each in self)

    def folds(self, n_folds: int, random: np.random.Generator) -> list[Mask]:
        """Deal whole groups into folds, stratified by the class of each group's first row."""
        _, first, places = np.unique(self.groups, return_index=True, return_inverse=True)
        folds = stratified_folds(self.shares.argmax(axis=1)[first], n_folds, random)[places]
        return [folds == fold for fold in range(folds.max() + 1)]


class Function(Protocol):
    """What prediction needs of a fitted member. One that is saved is a ``@stored`` subclass."""

    def __call__(self, X: Any, team: Team) -> Matrix:
        """Return the scores of new rows, with a column for each class."""

    @property
    def n_outputs(self) -> int:
        """A function may return a stack of such matrices, and each gets a weight of its own."""
        return 1


class Fit(NamedTuple):
    """A fitted member."""

    function: Function
    held_out: Any
    """Each labelled row's scores with its group's labels hidden."""
    scores: Any = None
    """The scores of all the training rows, from the members that learn from unlabelled ones."""
    novelty: Any = None
    """How many times more uncertain each training row is than a typical one, if that is known."""


class LazyScores:
    """Scores of shape (outputs, rows, classes), computed when they are read as ``[:, rows]``."""

    def __init__(self, compute: Callable[[Indexes], Matrix], shape: tuple[int, int, int]) -> None:
        self.shape, self._compute, self._rows = shape, compute, np.arange(shape[1])

    def __getitem__(self, key: tuple[slice, slice | Indexes]) -> Matrix:
        return self._compute(self._rows[key[1]])


class Member(Protocol):
    """A family of functions with a penalty, prepared on the training rows."""

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Return the function that minimises its loss on the targets plus the penalty."""
