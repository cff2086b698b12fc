"""A user's own classifier as the second level."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from splkit._estimator.base import Classifier, clone
from splkit._estimator.stored import Via, stored
from splkit._typing import Matrix
from splkit.self_paced.other_learner import shuffled, takes_weights
from splkit.self_paced.sample import Sample

STACK_METHODS = ("scores", "labels")
_MOST_REPEATS = 10_000_000


@stored("stack")
@dataclass(frozen=True)
class Stack:
    """A fitted classifier over the outputs of the first few stages."""

    classifier: Annotated[Any, Via(Classifier)]
    n_stages: int
    method: Annotated[str, Via(Literal["scores", "labels"])]

    def call(self, name: str, scores: Matrix) -> Any:
        """Call one of the classifier's methods on the stages' scores of some rows."""
        return getattr(self.classifier, name)(_features(scores[: self.n_stages], self.method))


def fit_stacks(estimator: Any, method: str, scores: Matrix, sample: Sample) -> list[Stack]:
    """Fit a copy of an estimator to the first stage, to the first two, and so on."""
    name, rows = type(estimator).__name__, shuffled(len(sample.mass))
    options = {"sample_weight": sample.mass[rows]}
    if not takes_weights(estimator):
        if (sample.mass % 1).any() or sample.mass.sum() > _MOST_REPEATS + len(rows):
            raise TypeError(
                f"{name}.fit has no sample_weight, so rows are repeated. Weights must be whole "
                f"numbers that add at most {_MOST_REPEATS:,} rows."
            )
        rows, options = np.repeat(rows, sample.mass[rows].astype(np.int64)), {}
    scores, labels = scores[:, :, rows], sample.classes[sample.codes[rows]]
    stacks = [Stack(clone(estimator), count + 1, method) for count in range(len(scores))]
    for stack in stacks:
        stack.classifier.fit(_features(scores[: stack.n_stages], method), labels, **options)
        if not hasattr(stack.classifier, "classes_"):
            raise TypeError(
                f"final_estimator must be a classifier, but a fitted {name} has no classes_."
            )
    return stacks


def _features(scores: Matrix, method: str) -> Matrix:
    """Return a column for each stage and class; or, with two classes, for each stage."""
    if method == "labels":
        scores = 1.0 * (scores.argmax(axis=1, keepdims=True) == np.arange(scores.shape[1])[:, None])
    columns = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else np.concatenate(list(scores))
    return np.ascontiguousarray(columns.T)
