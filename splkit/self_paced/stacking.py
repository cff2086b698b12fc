"""A user's own classifier as the second level."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from splkit._estimator.base import Classifier, clone
from splkit._estimator.stored import Via, stored
from splkit._typing import Labels, Matrix
from splkit.data.labels import Votes
from splkit.members.estimator import shuffled, weights_keyword

STACK_METHODS = ("scores", "labels")
_MOST_REPEATS = 10_000_000


@stored("stack")
@dataclass(frozen=True)
class Stack:
    """A fitted classifier over the first few outputs of an ensemble's members."""

    classifier: Annotated[Any, Via(Classifier)]
    n_outputs: int
    method: Annotated[str, Via(Literal["scores", "labels"])]

    def call(self, name: str, outputs: Matrix) -> Any:
        """Call one of the classifier's methods on the members' scores of some rows."""
        return getattr(self.classifier, name)(_features(outputs[: self.n_outputs], self.method))


def fit_stacks(
    estimator: Any, method: str, outputs: Matrix, n_stages: int, votes: Votes, classes: Labels
) -> list[Stack]:
    """Fit a copy of an estimator for each stage. The stages are the last of the ``outputs``."""
    name, order, weights = type(estimator).__name__, shuffled(len(votes.rows)), votes.weights
    if keyword := weights_keyword(estimator):
        options = {keyword: weights[order]}
    elif (weights % 1).any() or weights.sum() > _MOST_REPEATS + len(order):
        raise TypeError(
            f"{name}.fit has no sample_weight, so rows are repeated. Weights must be whole "
            f"numbers that add at most {_MOST_REPEATS:,} rows."
        )
    else:
        order, options = np.repeat(order, weights[order].astype(np.int64)), {}
    outputs, labels = outputs[:, votes.rows[order]], classes[votes.codes[order]]
    counts = range(len(outputs) - n_stages + 1, len(outputs) + 1)
    stacks = [Stack(clone(estimator), count, method) for count in counts]
    for stack in stacks:
        stack.classifier.fit(_features(outputs[: stack.n_outputs], method), labels, **options)
        if not hasattr(stack.classifier, "classes_"):
            raise TypeError(
                f"final_estimator must be a classifier, but a fitted {name} has no classes_."
            )
    return stacks


def _features(outputs: Matrix, method: str) -> Matrix:
    """Return a column for each output and class; or, with two classes, for each output."""
    n_classes = outputs.shape[2]
    scores = np.eye(n_classes)[outputs.argmax(axis=2)] if method == "labels" else outputs
    columns = (scores[..., 1] - scores[..., 0]).T if n_classes == 2 else np.hstack(list(scores))
    return np.ascontiguousarray(columns)
