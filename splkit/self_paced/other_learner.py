"""Any classifier that takes ``sample_weight`` as the base learner."""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from splkit._estimator.base import Classifier, clone, require_classifier
from splkit._estimator.inputs import LARGEST
from splkit._estimator.sparse import Csr, Features
from splkit._estimator.stored import Shape, Via, Within, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.self_paced.learner import MOST_STAGES, Models, margins
from splkit.self_paced.sample import Sample


def takes_weights(estimator: Any) -> bool:
    """Say whether an estimator's ``fit`` names ``sample_weight``."""
    return "sample_weight" in inspect.signature(estimator.fit).parameters


def shuffled(count: int) -> Indexes:
    """Return a fixed permutation. Rows sorted by class mislead many estimators."""
    return np.random.default_rng(0).permutation(count)


def by_class(outputs: Any) -> Matrix:
    """Return a classifier's outputs with a row per class, splitting a lone binary score in two."""
    scores = np.asarray(outputs, dtype=float).T
    return np.array([-scores, scores]) / 2 if scores.ndim == 1 else scores


@dataclass(frozen=True)
class OtherLearner:
    """Fits a fresh copy of an estimator at each stage."""

    estimator: Any
    releases_gil: ClassVar[bool] = False

    def __post_init__(self) -> None:
        estimator, name = self.estimator, type(self.estimator).__name__
        require_classifier("estimator", estimator)
        if not takes_weights(estimator):
            raise TypeError(
                f"{name}.fit has no sample_weight, which self-paced learning works through."
            )
        if not (hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")):
            raise TypeError(
                f"{name} has no decision_function or predict_proba to take losses from."
            )
        if getattr(estimator, "kernel", None) == "precomputed":
            raise TypeError(
                "A precomputed kernel cannot be split into stages. Pass it as a function."
            )
        if getattr(estimator, "decision_function_shape", None) == "ovo":
            raise TypeError(
                "Losses need a score for each class: use decision_function_shape='ovr'."
            )

    def start(self, sample: Sample) -> "OtherRun":
        return OtherRun(self.estimator, sample)


class OtherRun:
    def __init__(self, estimator: Any, sample: Sample) -> None:
        self._estimator, self._sample = estimator, sample
        self._fitted: list[Any] = []
        self._units: list[float] = []

    def fit(self, weights: Vector) -> Vector:
        sample, model = self._sample, clone(self._estimator)
        rows = np.flatnonzero(weights)
        rows = rows[shuffled(len(rows))]
        labels = sample.classes[sample.codes[rows]]
        model.fit(_theirs(sample.X[sample.index[rows]]), labels, sample_weight=weights[rows])
        scores = _raw_scores(model, sample.X[sample.index], sample.classes)
        # Scores come on any scale. Calling the typical lead 1 makes them comparable to an SVM's.
        lead = float(np.median(margins(scores, scores.argmax(axis=0))))
        self._fitted.append(model)
        self._units.append(1 / lead if lead > 0 else 1.0)
        return margins(scores, sample.codes) * self._units[-1]

    def models(self) -> "OtherModels":
        return OtherModels(self._fitted, np.diag(self._units), self._sample.classes)


_DIAGONAL = Via(
    Annotated[Vector, Shape("n_stages"), Within(1 / LARGEST, LARGEST)],
    lambda mixing, _: mixing.diagonal(),
    lambda units, _: np.diag(units),
)


@stored("estimator stages")
@dataclass(frozen=True)
class OtherModels(Models):
    """Stage ``s`` is the fitted estimators' scores, weighted by row ``s`` of ``mixing``."""

    fitted: Annotated[list[Classifier], Shape("n_stages"), Within(1, MOST_STAGES + 1)]
    mixing: Annotated[Matrix, _DIAGONAL]
    classes: Annotated[Labels, Via(Any)]

    def scores(self, X: Features, team: Team) -> Matrix:
        used = np.flatnonzero(self.mixing.any(axis=0))
        raw = [_raw_scores(self.fitted[number], X, self.classes) for number in used]
        return np.einsum("sm,mkn->skn", self.mixing[:, used], raw)

    def estimate(self, X: Features, team: Team) -> tuple[Matrix, Vector]:
        return self.scores(X, team), np.zeros(len(X))

    def blend(self, weights: Vector) -> "OtherModels":
        return OtherModels(self.fitted, (weights @ self.mixing[: len(weights)])[None], self.classes)


def _raw_scores(model: Any, X: Features, classes: Labels) -> Matrix:
    """Return a row of scores for each class. One that the model never saw scores least."""
    method = getattr(model, "decision_function", None) or model.predict_proba
    given = by_class(method(_theirs(X)))
    if given.shape != (len(model.classes_), len(X)) or not np.isfinite(given).all():
        raise ValueError(
            f"{type(model).__name__} did not give a finite score for each row and class."
        )
    scores = np.tile(given.min(axis=0), (len(classes), 1))
    scores[np.searchsorted(classes, model.classes_)] = given
    return scores


def _theirs(X: Features) -> Any:
    return X.to_scipy() if isinstance(X, Csr) else X
