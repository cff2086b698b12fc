"""Any classifier that takes ``sample_weight`` as a base learner."""

import inspect
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from splkit._estimator.base import Classifier, clone, require_classifier
from splkit._estimator.inputs import LARGEST, take_rows
from splkit._estimator.sparse import Csr, Features
from splkit._estimator.stored import Shape, Via, Within, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.data.labels import Votes
from splkit.members.stages import MOST_STAGES, Stages, margins


def weights_keyword(estimator: Any) -> str | None:
    """Return the argument of ``fit`` that takes weights. A Pipeline's go to its last step."""
    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return (inner := weights_keyword(last)) and f"{name}__{inner}"
    named = "sample_weight" in inspect.signature(estimator.fit).parameters
    return "sample_weight" if named else None


def takes_raw_rows(estimator: Any, X: Any, features: Features, rows: Indexes, y: Labels) -> bool:
    """Say whether an estimator should get the caller's own rows ``X``, and not their features.

    It should if it prepares its own input, as a Pipeline or a learner that accepts gaps does. No
    tag says whether that covers this table's text and dates, so a trial fit finds out.
    """
    tags = (
        None if isinstance(estimator, Classifier) else getattr(estimator, "__sklearn_tags__", None)
    )
    if not (hasattr(estimator, "steps") or (tags and tags().input_tags.allow_nan)):
        return False
    try:
        clone(estimator).fit(take_rows(X, rows), y)
    except Exception as refusal:  # Each library has errors of its own.
        try:
            clone(estimator).fit(_theirs(features[rows]), y)
        except Exception:
            raise refusal from None
        return False
    return True


def require_base_learner(estimator: Any) -> None:
    """Refuse an estimator that self-paced learning cannot work with."""
    require_classifier("estimator", estimator)
    last = estimator
    while getattr(last, "steps", None):
        last = last.steps[-1][1]
    name = type(last).__name__
    if not weights_keyword(estimator):
        raise TypeError(
            f"{name}.fit has no sample_weight, which self-paced learning works through."
        )
    if not (hasattr(last, "decision_function") or hasattr(last, "predict_proba")):
        raise TypeError(f"{name} has no decision_function or predict_proba to take losses from.")
    if getattr(last, "kernel", None) == "precomputed":
        raise TypeError("A precomputed kernel cannot be split into stages. Pass it as a function.")
    if getattr(last, "decision_function_shape", None) == "ovo":
        raise TypeError("Losses need a score for each class: use decision_function_shape='ovr'.")


def shuffled(count: int) -> Indexes:
    """Return a fixed permutation. Rows sorted by class mislead many estimators."""
    return np.random.default_rng(0).permutation(count)


def by_class(outputs: Any) -> Matrix:
    """Return a classifier's outputs with a column per class, splitting a lone binary score."""
    scores = np.asarray(outputs, dtype=float)
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


@dataclass(frozen=True)
class EstimatorLearner:
    """Fits a fresh copy of an estimator at each stage."""

    estimator: Any
    X: Any
    is_raw: bool
    """Whether ``X`` is in the caller's own form, or else scaled features."""
    classes: Labels
    releases_gil: ClassVar[bool] = False

    def start(self, votes: Votes) -> "EstimatorRun":
        return EstimatorRun(self, votes)

    def scores(self, stages: Stages, rows: Indexes, team: Team) -> Matrix:
        return stages(take_rows(self.X, rows), team)


class EstimatorRun:
    def __init__(self, learner: EstimatorLearner, votes: Votes) -> None:
        self._learner, self._votes = learner, votes
        self._fitted: list[Any] = []
        self._units: list[float] = []

    def fit(self, weights: Vector) -> Vector:
        (rows, codes, _, _), X, classes = self._votes, self._learner.X, self._learner.classes
        model, used = clone(self._learner.estimator), np.flatnonzero(weights)
        used = used[shuffled(len(used))]
        options = {str(weights_keyword(model)): weights[used]}
        model.fit(_theirs(take_rows(X, rows[used])), classes[codes[used]], **options)
        scores = _scores(model, take_rows(X, rows), classes)
        # Scores come on any scale. Calling the typical lead 1 makes them comparable to an SVM's.
        lead = float(np.median(margins(scores, scores.argmax(axis=1))))
        self._fitted.append(model)
        self._units.append(1 / lead if lead > 0 else 1.0)
        return margins(scores, codes) * self._units[-1]

    def stages(self) -> "EstimatorStages":
        learner = self._learner
        template = take_rows(learner.X, np.arange(0)) if learner.is_raw else None
        return EstimatorStages(self._fitted, np.array(self._units), learner.classes, template)


@stored("estimator stages")
@dataclass(frozen=True)
class EstimatorStages(Stages):
    """A fitted estimator for each stage, and the factor on its scores."""

    fitted: Annotated[list[Classifier], Shape("n_stages"), Within(1, MOST_STAGES + 1)]
    units: Annotated[Vector, Shape("n_stages"), Within(1 / LARGEST, LARGEST)]
    classes: Annotated[Labels, Via(Any)]
    template: Any = None
    """If they take raw rows, an empty table of the kind that they were fitted to."""

    def __call__(self, X: Any, team: Team) -> Matrix:
        return self.units[:, None, None] * [_scores(each, X, self.classes) for each in self.fitted]

    @property
    def n_outputs(self) -> int:
        return len(self.fitted)

    def last(self) -> "EstimatorStages":
        return replace(self, fitted=self.fitted[-1:], units=self.units[-1:])


def _scores(model: Any, X: Any, classes: Labels) -> Matrix:
    """Return a column of scores for each class. One that the model never saw scores least."""
    method = getattr(model, "decision_function", None) or model.predict_proba
    given = by_class(method(_theirs(X)))
    if given.shape[1:] != (len(model.classes_),) or not np.isfinite(given).all():
        raise ValueError(
            f"{type(model).__name__} did not give a finite score for each row and class."
        )
    scores = np.tile(given.min(axis=1, keepdims=True), len(classes))
    scores[:, np.searchsorted(classes, model.classes_)] = given
    return scores


def _theirs(X: Any) -> Any:
    return X.to_scipy() if isinstance(X, Csr) else X
