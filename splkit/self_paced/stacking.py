"""A user's own classifier as the second level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from splkit._estimator.base import clone
from splkit._typing import Labels, Matrix, Vector
from splkit.self_paced.other_learner import takes_weights

STACK_METHODS = ("scores", "labels")


@dataclass(frozen=True)
class Stack:
    """A fitted classifier over the outputs of the first few stages."""

    classifier: Any
    n_stages: int
    method: str

    def call(self, name: str, scores: Matrix) -> Any:
        """Call one of the classifier's methods on the stages' scores of some rows."""
        return getattr(self.classifier, name)(_features(scores[: self.n_stages], self.method))


def fit_stacks(
    estimator: Any, method: str, scores: Matrix, labels: Labels, weights: Vector
) -> list[Stack]:
    """Fit a copy of an estimator to the first stage, to the first two, and so on."""
    options = {} if (weights == 1).all() else {"sample_weight": weights}
    if options and not takes_weights(estimator):
        raise TypeError(
            f"The rows have weights, but {type(estimator).__name__}.fit has no sample_weight."
        )
    stacks = [Stack(clone(estimator), count + 1, method) for count in range(len(scores))]
    for stack in stacks:
        stack.classifier.fit(_features(scores[: stack.n_stages], method), labels, **options)
    return stacks


def _features(scores: Matrix, method: str) -> Matrix:
    """Return a column for each stage and class; or, with two classes, for each stage."""
    if method == "labels":
        scores = 1.0 * (scores.argmax(axis=1, keepdims=True) == np.arange(scores.shape[1])[:, None])
    columns = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else np.concatenate(list(scores))
    return np.ascontiguousarray(columns.T)
