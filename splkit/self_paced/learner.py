"""What the pace loop needs of a base learner.

Scores have shape (stages, classes, rows). A row's *margin* is its own class's score less the
best other one's, and is scaled as an SVM's is: from 1 up, the row has no hinge loss.
"""

from typing import ClassVar, Protocol

import numpy as np

from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.self_paced.sample import Sample

_ROUGHEST = 1.0  # The bound is a worst case: true errors are a thousand times smaller.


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
    """Return scores that are good enough to learn from, at the lowest precision that gives them."""
    scores, errors = models.estimate(X, team)
    if len(rough := np.flatnonzero(~(errors < _ROUGHEST))):
        scores[:, :, rough] = models.scores(X[rough], team)
    return scores


def margins(scores: Matrix, codes: Indexes) -> Vector:
    """Return the margins under one stage's scores."""
    own = codes == np.arange(len(scores))[:, None]
    return scores[codes, np.arange(len(codes))] - np.where(own, -np.inf, scores).max(axis=0)
