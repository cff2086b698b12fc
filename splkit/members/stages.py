"""What self-paced learning needs of a base learner: a series of fits under changing weights.

A row's *margin* is its own class's score less the best other one's, and is scaled as an SVM's is:
from 1 up, the row has no hinge loss.
"""

from typing import Any, ClassVar, Protocol

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.data.labels import Votes
from splkit.members.base import Function

MOST_STAGES = 1000  # A final estimator is fitted for each stage, so its cost is quadratic.


class Stages(Function, Protocol):
    """The fitted stages of one run. Scores have shape (stages, rows, classes)."""

    def last(self) -> "Stages":
        """Return the last stage alone."""

    def winners(self, X: Any, team: Team) -> Indexes:
        """Return the class that the last stage scores highest."""
        return self(X, team)[-1].argmax(axis=1)


class Run(Protocol):
    """A series of fits to the same votes."""

    def fit(self, weights: Vector) -> Vector:
        """Fit the next stage with a weight for each vote, and return the votes' margins."""

    def stages(self) -> Stages:
        """Return the stages so far."""


class Learner(Protocol):
    """A base learner, prepared on the training rows."""

    releases_gil: ClassVar[bool]
    """Whether runs are safe, and faster, side by side on threads."""

    def start(self, votes: Votes) -> Run:
        """Begin a run."""

    def scores(self, stages: Any, rows: Indexes, team: Team) -> Matrix:
        """Score some training rows under each stage. The scores may be in float32."""


def margins(scores: Reals, codes: Indexes) -> Vector:
    """Return the margins under one stage's scores."""
    own = codes == np.arange(scores.shape[1])[:, None]
    return scores[np.arange(len(codes)), codes] - np.where(own, -np.inf, scores.T).max(axis=0)
