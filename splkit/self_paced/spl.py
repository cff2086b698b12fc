"""Self-paced learning: the last stage of one run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.stored import stored
from splkit._typing import Labels, Matrix
from splkit.self_paced.base import SelfPaced


@stored("SPLClassifier")
class SPLClassifier(SelfPaced):
    """A classifier refitted in stages, each weighing the rows by how easy the last ones found them.

    It keeps the last stage. ``ESPLClassifier`` stacks them all, which is usually better, and
    documents the parameters and the attributes ``stages_``, ``C_`` and ``gamma_``.
    Here ``balance`` acts only through class weights.
    """

    def __init__(
        self,
        estimator: Any = None,
        regularizer: Any = "adaptive",
        *,
        balance: float = 0.5,
        C: float | None = None,
        gamma: float | None = None,
        scaling: str | None = "robust",
        n_stages: int = 5,
        pace: str = "shared",
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.regularizer = regularizer
        self.balance = balance
        self.C = C
        self.gamma = gamma
        self.scaling = scaling
        self.n_stages = n_stages
        self.pace = pace
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SPLClassifier":
        """Fit to rows ``X`` and labels ``y``, some of which may be wrong."""
        pace = self._schedule(parameters.number("balance", self.balance, 0, 1))
        with self._fitting() as team:
            training = self._prepare(X, y, sample_weight, team)
            self._keep(self._run(self._learner(training, pace), pace, training))
            self._last = self._models.blend(np.eye(len(self.stages_))[-1])
        return self

    def decision_function(self, X: Any) -> Matrix:
        """Return a score for each class; or, with two classes, one that favours ``classes_[1]``."""
        queries = self._new_features(X)
        return self._decisions(self._scores(self._last, queries)[0])

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        queries = self._new_features(X)
        return self._predict(self._last, queries)

    def staged_predict(self, X: Any) -> Iterator[Labels]:
        """Yield each stage's own predictions. The last are those of ``predict``."""
        queries = self._new_features(X)
        return (self._labels(stage.argmax(axis=0)) for stage in self._scores(self._models, queries))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._last = self._models.blend(np.append(np.zeros(len(self.stages_) - 1), 1))
