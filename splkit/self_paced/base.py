"""What the self-paced classifiers share: from the user's input to a learner, and back."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier
from splkit._estimator.inputs import as_weights, take_rows
from splkit._estimator.labels import as_labels, check_class_count
from splkit._estimator.messages import warn
from splkit._estimator.numerics import batches
from splkit._estimator.progress import Progress
from splkit._estimator.sparse import Features
from splkit._estimator.stored import (
    IF_SET,
    SHARE,
    UNCHECKED,
    Below,
    Shape,
    Via,
    Within,
    require,
    stored,
)
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.frames import conform
from splkit.data.groups import Observations, held_out_groups, observe
from splkit.data.labels import Votes, encode_partial, weighted_codes
from splkit.data.scaling import SCALINGS, Scaler, standard_scaler
from splkit.data.tables import read_table
from splkit.data.transformer import Rows
from splkit.ensemble.label_model import sample_size
from splkit.exceptions import ConvergenceWarning
from splkit.members.base import Targets
from splkit.members.estimator import (
    EstimatorLearner,
    EstimatorStages,
    require_base_learner,
    takes_raw_rows,
)
from splkit.members.stages import MOST_STAGES, Learner, Stages
from splkit.members.svm import SvmLearner, is_native
from splkit.self_paced import regularizers
from splkit.self_paced.member import PacedMember
from splkit.self_paced.pace import PACES, Pace, Stage
from splkit.self_paced.tuning import tuned_svm
from splkit.svm.footprint import footprint
from splkit.svm.settings import resolve_class_weight, resolve_cost

_CELLS_AT_ONCE = 2**21
_BYTES_PER_SCORE, _BYTES_PER_SAMPLED = 32, 24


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


class Training(NamedTuple):
    """A fit's validated input. Class codes number only the classes that have weight."""

    features: Features
    codes: Indexes
    weights: Vector
    """These three have an entry for each of the caller's rows. A code of -1 is no label."""
    observations: Observations
    X: Features
    """The observations, scaled."""
    votes: Votes
    targets: Targets
    raw: Any
    """The observations as the caller gave them, if the base learner takes them so."""
    class_weight: Vector
    """What the caller's own SVC multiplies ``C`` by."""
    random: np.random.Generator


class SelfPaced(TableClassifier):
    """The base of ``SPLClassifier`` and ``ESPLClassifier``, which document its parameters."""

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

    def _fitted_stages(self) -> Stages:
        raise NotImplementedError

    # Fitting

    def _schedule(self, balance: float) -> Pace:
        return Pace(
            regularizers.resolve(self.regularizer),
            parameters.integer("n_stages", self.n_stages, 0, MOST_STAGES),
            parameters.choice("pace", self.pace, PACES) == "per_class",
            balance,
        )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any, team: Team) -> Training:
        self._check_learner()
        self._report("reading the rows", 0)
        table = read_table(X)
        self.classes_, codes = encode_partial(as_labels(y, len(table)), self.unlabeled)
        weights = as_weights(sample_weight, len(table)) * (codes >= 0)
        asked = self.estimator.class_weight if is_native(self.estimator) else None
        class_weight = resolve_class_weight(asked, self.classes_, np.maximum(codes, 0), weights)
        weights *= class_weight[codes] > 0
        self._weighted_classes, codes = weighted_codes(self.classes_, codes, weights)

        features = self._fit_rows(table, y, kept := np.flatnonzero(weights)).features
        check_class_count(len(self.classes_), len(kept), self._footprint(features))
        is_raw = takes_raw_rows(self.estimator, X, features, kept, self._labels(codes[kept]))
        # Rows with equal features may still differ in columns that only the learner reads.
        observations = observe(features, kept, codes, merge=not is_raw)
        votes = Votes.pooled(observations.places, codes, len(self._weighted_classes), weights)
        rows, mass = (
            features[observations.rows],
            np.bincount(votes.rows, votes.weights).astype(float),
        )
        self._scaler = standard_scaler(self.scaling, rows, mass, self._transformer.indicators)
        rows = self._scaler(rows, team, may_overwrite=True) if self._scaler else rows
        return Training(
            features,
            codes,
            weights,
            observations,
            rows,
            votes,
            Targets.of(votes, held_out_groups(rows, observations, votes, groups, team)),
            take_rows(X, observations.rows) if is_raw else None,
            class_weight[self._weighted_classes],
            parameters.generator(self.random_state),
        )

    def _check_learner(self) -> None:
        if self.scaling is not None:
            parameters.choice("scaling", self.scaling, SCALINGS)
        if self.estimator is not None and not (self.C is None and self.gamma is None):
            raise ValueError(
                "C and gamma belong to the default SVM. Set them on estimator instead."
            )
        if self.estimator is not None and not is_native(self.estimator):
            require_base_learner(self.estimator)

    def _footprint(self, X: Features) -> int:
        """Estimate a fit's bytes. Of another library's learner, we know only the scores."""
        n_classes, n_models = len(self.classes_), int(self.n_stages) + 1
        if not is_native(self.estimator):
            # Every row has a few scores at once. The label model's sample has every member's.
            n_sampled = min(len(X), sample_size(n_classes))
            return n_classes * (
                _BYTES_PER_SCORE * len(X) + _BYTES_PER_SAMPLED * n_models * n_sampled
            )
        is_linear = self.estimator.kernel == "linear"
        return footprint(n_classes, len(X), n_models, X.shape[1] if is_linear else 0)

    def _learner(self, training: Training, pace: Pace, report: Progress, team: Team) -> Learner:
        X, targets, votes = training.X, training.targets, training.votes
        if is_native(self.estimator):
            return SvmLearner.like(self.estimator, X, votes, training.class_weight, team)
        if self.estimator is not None:
            classes, is_raw = self.classes_[self._weighted_classes], training.raw is not None
            return EstimatorLearner(self.estimator, training.raw if is_raw else X, is_raw, classes)
        C = None if self.C is None else resolve_cost(self.C)
        gamma = None if self.gamma is None else parameters.positive("gamma", self.gamma)
        learner = tuned_svm(X, targets, votes, pace, C, gamma, training.random, report, team)
        self.C_, self.gamma_ = learner.C, learner.design.gamma
        report(f"using {learner}", 1)
        return learner

    def _record(self, member: PacedMember, training: Training) -> None:
        """Set ``stages_``, with a warning if any stage did not converge."""
        places = training.votes.find(training.observations.places, training.codes)
        self.stages_ = [
            Stage._make(
                [*self._widened(np.array([age, beta]), np.nan), np.append(weights, 0)[places]]
            )
            for age, beta, weights in member.stages
        ]
        if member.complaint and (complaint := member.complaint(self._transformer.name_source)):
            warn(ConvergenceWarning(complaint))

    # Storing

    def _check_loaded(self) -> None:
        super()._check_loaded()
        steps, scaler, run = np.diff(self._weighted_classes), self._scaler, self._fitted_stages()
        require(len(steps) and (steps > 0).all(), "weighted_classes", "be two or more, in order")
        require(self.stages_, "stages", "not be empty")
        require(scaler is None or scaler.axes is None, "scaler", "keep the columns")
        if scaler and scaler.origin is not None and scaler.scales is not None:
            is_resolved = scaler.scales > np.maximum(1e-15 * np.abs(scaler.origin), 1e-162)
            require(is_resolved.all(), "scales", "exceed the origin's rounding error")
        if isinstance(run, EstimatorStages):
            classes = self.classes_[self._weighted_classes]
            require(np.array_equal(run.classes, classes), "classes", "be their owner's")
            require(run.template is None, "template", "be absent")
            for each in run.fitted:
                require(isinstance(each, SelfPaced), "fitted", "be self-paced classifiers")
                self._check_nested(each, self._transformer.shape[1])

    def _check_nested(self, model: Classifier, width: int) -> None:
        """Require a classifier that takes ``width`` features and scores this one's classes."""
        classes = self.classes_[self._weighted_classes]
        require(model.n_features_in_ == width, "n_features_in", f"be {width}")
        require(np.array_equal(model.classes_, classes), "classes", "be their owner's")

    # Predicting

    def _scaled(self, X: Features, team: Team) -> Features:
        return X if self._scaler is None else self._scaler(X, team)

    def _in_parts(self, X: Any, task: Callable[[Any, Rows, Team], Any]) -> Any:
        """Stack a task's results, given new rows as the members take them and as they were read.

        It gets a few rows at a time, because scaling makes a dense copy and scores can be large.
        """
        features, emptiness = read = self._new_rows(X)
        with self._team() as team:
            if (template := getattr(self._fitted_stages(), "template", None)) is not None:
                return task(conform(X, template), read, team)
            is_sparse = (self._scaler or Scaler()).keeps_sparse(features)
            width = max(
                len(self.stages_) * len(self.classes_), 0 if is_sparse else features.shape[1]
            )
            results = []
            for part in batches(len(features), width, _CELLS_AT_ONCE):
                rows = Rows(features[part], emptiness[part])
                results.append(task(self._scaled(rows.features, team), rows, team))
            return np.concatenate(results)

    def _labels(self, codes: Indexes) -> Labels:
        return self.classes_[self._weighted_classes[codes]]

    def _widened(self, values: Matrix, blank: float) -> Matrix:
        """Add a column for each class that had no weight."""
        wide = np.full((len(values), len(self.classes_)), blank)
        wide[:, self._weighted_classes] = values
        return wide

    def _decisions(self, scores: Matrix) -> Matrix:
        """Lay out a column of scores per class as ``decision_function`` returns them."""
        is_binary = len(self.classes_) == 2
        return scores[:, 1] - scores[:, 0] if is_binary else self._widened(scores, -np.inf)
