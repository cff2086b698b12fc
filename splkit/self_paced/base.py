"""What the self-paced classifiers share: from the user's input to a fitted run of stages."""

import warnings
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier
from splkit._estimator.inputs import as_weights
from splkit._estimator.labels import as_labels, check_class_count, encode, require_two_classes
from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Features
from splkit._estimator.stored import (
    IF_SET,
    SHARE,
    UNCHECKED,
    Below,
    Given,
    Shape,
    Via,
    Within,
    require,
    stored,
)
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.scaling import SCALINGS, Scaler, standard_scaler
from splkit.data.tables import read_table
from splkit.exceptions import ConvergenceWarning
from splkit.self_paced import regularizers
from splkit.self_paced.held_out import Training, observations
from splkit.self_paced.learner import MOST_STAGES, Learner, Models, Run, winners
from splkit.self_paced.other_learner import OtherLearner, OtherModels
from splkit.self_paced.pace import PACES, Pace, Stage
from splkit.self_paced.sample import Sample
from splkit.self_paced.svm_learner import SvmLearner, SvmRun, is_native
from splkit.self_paced.tuning import tuned_svm
from splkit.svm.footprint import footprint
from splkit.svm.settings import resolve_class_weight, resolve_cost


@stored("stages")
class _Stages(NamedTuple):
    ages: Annotated[Matrix, Shape("n_stages", "n_classes"), UNCHECKED]
    betas: Annotated[Matrix, Shape("n_stages", "n_classes"), UNCHECKED]
    row_weights: Annotated[Matrix, Shape("n_stages", None), SHARE]


_STACKED = Via(
    _Stages,
    lambda stages, _: _Stages(*map(np.array, zip(*stages, strict=True))),
    lambda stacked, _: list(map(Stage, *stacked)),
)


class SelfPaced(TableClassifier):
    """The base of ``SPLClassifier`` and ``ESPLClassifier``, which document its parameters.

    Inside, class codes number only the classes that have weight.
    """

    estimator: Any
    regularizer: Any
    n_stages: int
    pace: str
    C: float | None
    gamma: float | None
    scaling: str | None
    random_state: Any

    _weighted_classes: Annotated[Indexes, Shape("n_weighted"), Below("n_classes")]
    _scaler: Scaler | None
    C_: Annotated[float, Within(0, np.inf), IF_SET]
    gamma_: Annotated[float, Within(0, np.inf), IF_SET]
    stages_: Annotated[list[Stage], _STACKED, Shape("n_stages")]
    _models: Annotated[Models, Given(n_classes="n_weighted")]

    def _schedule(self, balance: float) -> Pace:
        return Pace(
            regularizers.resolve(self.regularizer),
            parameters.integer("n_stages", self.n_stages, 0, MOST_STAGES),
            parameters.choice("pace", self.pace, PACES) == "per_class",
            balance,
        )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, team: Team) -> Training:
        if self.scaling is not None:
            parameters.choice("scaling", self.scaling, SCALINGS)
        table = read_table(X)
        self.classes_, codes = encode(as_labels(y, len(table)))
        weights = as_weights(sample_weight, len(table))
        asked = self.estimator.class_weight if is_native(self.estimator) else None
        class_weight = resolve_class_weight(asked, self.classes_, codes, weights)
        weights = weights * (class_weight[codes] > 0)
        has_weight = require_two_classes(self.classes_, codes, weights) > 0
        self._weighted_classes = np.flatnonzero(has_weight)
        codes = np.where(has_weight, np.cumsum(has_weight) - 1, -1)[codes]

        features = self._fit_features(table, np.flatnonzero(weights))
        check_class_count(len(self.classes_), len(codes), self._footprint(features))
        distinct, leaders = observations(features, np.flatnonzero(weights), codes)
        index, mass = distinct.index, distinct.total(weights)
        self._scaler = standard_scaler(self.scaling, features, index, mass)
        sample = Sample(
            self._scaled(features), index, codes[index], mass, self.classes_[has_weight]
        )
        places, random = distinct.runs(len(codes)), parameters.generator(self.random_state)
        return Training(sample, leaders, codes, places, class_weight[has_weight], random, team)

    def _footprint(self, X: Features) -> int:
        """Estimate a fit's bytes. Of another library's learner, we know only its stages' scores."""
        n_classes, n_models = len(self.classes_), int(self.n_stages) + 1
        if self.estimator is not None and not is_native(self.estimator):
            return 8 * n_classes * len(X) * n_models
        is_linear = self.estimator is not None and self.estimator.kernel == "linear"
        return footprint(n_classes, len(X), n_models, X.shape[1] if is_linear else 0)

    def _learner(self, training: Training, pace: Pace) -> Learner:
        if self.estimator is None:
            C = None if self.C is None else resolve_cost(self.C)
            gamma = None if self.gamma is None else parameters.positive("gamma", self.gamma)
            learner = tuned_svm(training, pace, C, gamma, self._report)
            self.C_, self.gamma_ = float(learner.prices[0]), learner.solver.gram.kernel.gamma
            self._report(f"using {learner}")
            return learner
        if self.C is not None or self.gamma is not None:
            raise ValueError(
                "C and gamma belong to the default SVM. Set them on estimator instead."
            )
        if is_native(self.estimator):
            return SvmLearner.like(self.estimator, training)
        return OtherLearner(self.estimator)

    def _run(self, learner: Learner, pace: Pace, training: Training) -> Run:
        """Run the pace on all the rows, and record its stages."""
        run = learner.start(training.sample)
        self.stages_ = []
        for number, (age, beta, weights) in enumerate(pace.stages(run, training.sample)):
            age, beta = self._widened(np.array([age, beta]), np.nan)
            self.stages_.append(Stage(age, beta, np.append(weights, 0)[training.places]))
            self._report(f"stage {number}: {len(self.stages_[-1].selected):,} rows selected")
        return run

    def _keep(self, run: Run) -> None:
        """Keep a run's stages, with a warning if any did not converge."""
        self._models = run.models()
        if isinstance(run, SvmRun) and (complaint := run.complaint(self._transformer.name_source)):
            warnings.warn(ConvergenceWarning(complaint), stacklevel=3)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        steps, scaler = np.diff(self._weighted_classes), self._scaler
        require(len(steps) and (steps > 0).all(), "weighted_classes", "be two or more, in order")
        require(self.stages_, "stages", "not be empty")
        require(scaler is None or scaler.axes is None, "scaler", "keep the columns")
        if scaler and scaler.origin is not None and scaler.scales is not None:
            is_resolved = scaler.scales > np.maximum(1e-15 * np.abs(scaler.origin), 1e-162)
            require(is_resolved.all(), "scales", "exceed the origin's rounding error")
        if isinstance(self._models, OtherModels):
            classes = self.classes_[self._weighted_classes]
            require(np.array_equal(self._models.classes, classes), "classes", "be their owner's")
            for each in self._models.fitted:
                require(isinstance(each, SelfPaced), "fitted", "be self-paced classifiers")
                self._check_nested(each, self.n_features_in_)

    def _check_nested(self, model: Classifier, width: int) -> None:
        """Require a classifier that takes ``width`` features and scores this one's classes."""
        classes = self.classes_[self._weighted_classes]
        require(model.n_features_in_ == width, "n_features_in", f"be {width}")
        require(np.array_equal(model.classes_, classes), "classes", "be their owner's")

    def _scaled(self, X: Features) -> Features:
        return X if self._scaler is None else self._scaler(X)

    def _in_parts(self, X: Features, task: Callable[[Features, Team], Any]) -> Any:
        """Scale new rows for a task a few at a time, because scaling makes a dense copy."""
        copies = self._scaler is not None and not self._scaler.keeps_sparse(X)
        parts = batches(len(X), X.shape[1] if copies else 1)
        with self._team() as team:
            return np.concatenate([task(self._scaled(X[part]), team) for part in parts], axis=-1)

    def _scores(self, models: Models, X: Features) -> Matrix:
        return self._in_parts(X, models.scores)

    def _predict(self, model: Models, X: Features, bias: Vector | None = None) -> Labels:
        return self._labels(self._in_parts(X, lambda part, team: winners(model, part, team, bias)))

    def _labels(self, codes: Indexes) -> Labels:
        return self.classes_[self._weighted_classes[codes]]

    def _widened(self, values: Matrix, blank: float) -> Matrix:
        """Add a column for each class that had no weight."""
        wide = np.full((len(values), len(self.classes_)), blank)
        wide[:, self._weighted_classes] = values
        return wide

    def _decisions(self, scores: Matrix) -> Matrix:
        """Lay out a row of scores per class as ``decision_function`` returns them."""
        return (
            scores[1] - scores[0] if len(self.classes_) == 2 else self._widened(scores.T, -np.inf)
        )
