"""What the pace loop needs of a base learner.

Scores have shape (stages, classes, rows). A row's *margin* is its own class's score less the
best other one's, and is scaled as an SVM's is: from 1 up, the row has no hinge loss.
"""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np

from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.self_paced.sample import Sample

MOST_STAGES = 1000  # The second level is refitted for each, over all before it.
_ROUGHEST = 1.0  # The bound is a worst case: true errors are far smaller.


class Models(Protocol):
    """The fitted stages of one run."""

    def scores(self, X: Features, team: Team) -> Matrix:
        """Return each stage's class scores."""

    def estimate(self, X: Features, team: Team) -> tuple[Matrix, Vector]:
        """Return the scores sooner, with a bound on the error of each row's."""

    def blend(self, weights: Vector) -> "Models":
        """Return one stage that is the weighted sum of the first few."""


class Run(Protocol):
    """A series of fits to one sample."""

    def fit(self, weights: Vector) -> Vector:
        """Fit the next stage with these sample weights, and return the rows' margins."""

    def models(self) -> Models:
        """Return the stages so far."""


class Learner(Protocol):
    releases_gil: ClassVar[bool]
    """Whether runs are safe, and faster, side by side on threads."""

    def start(self, sample: Sample) -> Run:
        """Begin a run."""


def rough_scores(models: Models, X: Features, team: Team) -> Matrix:
    """Return scores that are good enough to learn from."""
    return _refined(models, X, team, lambda _, errors: errors < _ROUGHEST)


def winners(model: Models, X: Features, team: Team, bias: Vector | None = None) -> Indexes:
    """Return the class that exact scores of a single stage, plus a bias per class, would pick."""
    offsets = 0 if bias is None else bias[:, None]

    def is_clear(scores: Matrix, errors: Vector) -> Mask:
        shifted = scores[0] + offsets
        return np.count_nonzero(shifted >= shifted.max(axis=0) - 2 * errors, axis=0) == 1

    return (_refined(model, X, team, is_clear)[0] + offsets).argmax(axis=0)


def _refined(
    models: Models, X: Features, team: Team, will_do: Callable[[Matrix, Vector], Mask]
) -> Matrix:
    """Estimate the scores, then compute exactly those of the rows where that will not do."""
    scores, errors = models.estimate(X, team)
    if errors.any() and len(rows := np.flatnonzero(~will_do(scores, errors))):
        scores[:, :, rows] = models.scores(X[rows], team)
    return scores


def margins(scores: Matrix, codes: Indexes) -> Vector:
    """Return the margins under one stage's scores."""
    own = codes == np.arange(len(scores))[:, None]
    return scores[codes, np.arange(len(codes))] - np.where(own, -np.inf, scores).max(axis=0)
