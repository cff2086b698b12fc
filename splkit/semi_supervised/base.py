"""What LapRLS and MKDPD share: everything but the basis and the penalty."""

from typing import Any, ClassVar, TypeVar

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier, clone
from splkit._estimator.inputs import as_matrix, as_weights
from splkit._estimator.labels import UNLABELLED, as_labels, require_comparable
from splkit._estimator.numerics import batches, softmax
from splkit._estimator.sparse import Csr
from splkit._jit.graphs import Graph
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.ensemble.calibration import Calibration, calibrate
from splkit.ensemble.weights import fit_committee, testable
from splkit.geometry.distinct import distinct_rows
from splkit.members.base import Problem
from splkit.semi_supervised import limits
from splkit.semi_supervised.partial_labels import as_prior, encode_partial, is_labelled
from splkit.semi_supervised.survey import Member, Survey, as_graph

Self = TypeVar("Self", bound="ManifoldClassifier")

_CELLS_PER_ROW = 256  # For its neighbours, its images and its scores.
_FREE_PARAMETERS = {"class_prior", "unlabeled", "out_of_sample", "verbose", "n_jobs"}
_NEARLY_ALL = 0.9
_LEAST_SPAN = 1e-145
_KNOWN_PRIOR = 1000.0  # What a user's prior weighs, for each label.


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class ManifoldClassifier(Classifier):
    """Least squares on the labelled rows, under a penalty that all the rows shape."""

    _WAYS_OUT_OF_SAMPLE: ClassVar[tuple[str, ...]]
    _DENSE_MATRICES: ClassVar[int]

    class_prior: Any
    unlabeled: Any
    out_of_sample: str
    solver: str
    scale: bool | str
    gamma_ambient: float
    gamma_intrinsic: float

    def fit(self: Self, X: Any, y: Any, graph: Any = None) -> Self:
        """Fit to rows ``X``, of which those with ``y`` of -1, None or NaN are unlabelled.

        ``graph`` is a square array or sparse matrix of affinities between the rows, to use in
        place of the nearest-neighbour graph. It is made symmetric, and its diagonal is ignored.
        """
        self._check_parameters()
        with self._fitting() as team:
            features = as_matrix(X)
            self._remember_columns(X, features)
            classes, codes = encode_partial(as_labels(y, len(features)), self.unlabeled)
            prior = self._given_prior(classes)
            self._survey = self._survey_rows(features, graph, team)
            self._fitted_settings = self._settings()
            self._learn(classes, codes, prior, team)
        return self

    def relabel(self: Self, y: Any) -> Self:
        """Fit the same rows to new labels, without searching or factorising again.

        The result is that of ``fit``. ``class_prior`` may have changed since, but no parameter
        that shapes the graph or the basis.
        """
        self._require_same_settings()
        fitted = dict(vars(self))
        with self._fitting() as team:
            vars(self).update(fitted)
            classes, codes = encode_partial(as_labels(y, len(self._codes)), self.unlabeled)
            self._learn(classes, codes, self._given_prior(classes), team)
        return self

    def fit_predict(self, X: Any, y: Any, graph: Any = None) -> Labels:
        """Fit, and return ``transduction_``."""
        return self.fit(X, y, graph).transduction_

    def decision_function(self, X: Any) -> Matrix:
        """Return a score for each class; or, for two, one that is positive for ``classes_[1]``."""
        scores, _ = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        scores, _ = self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Matrix:
        """Return class probabilities. The likeliest class is always the one ``predict`` gives."""
        scores, slope = self._scores(X)
        return softmax(slope * scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of ``predict(X)`` on the rows that have a label."""
        predicted = self.predict(X)
        labels = as_labels(y, len(predicted))
        labelled = is_labelled(labels, self.unlabeled)
        require_comparable(labels[labelled], predicted)
        weights = as_weights(as_weights(sample_weight, len(labels))[labelled], labelled.sum())
        return float(np.average(predicted[labelled] == labels[labelled], weights=weights))

    # What a learner supplies

    def _check_parameters(self) -> None:
        parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        parameters.choice("solver", self.solver, limits.SOLVERS)
        if not is_auto(self.scale):
            parameters.flag("scale", self.scale)
        parameters.number("gamma_ambient", self.gamma_ambient, 1e-30, 1e30)
        parameters.number("gamma_intrinsic", self.gamma_intrinsic, 0, 1e30)

    def _survey_nodes(
        self, rows: Matrix, nodes: Indexes, graph: Graph | None, team: Team
    ) -> Survey:
        """Find the distinct rows' neighbours, and build their graph unless it is given."""
        raise NotImplementedError

    def _members(self, team: Team) -> list[Member]:
        """Build the spaces to fit in, and set the attributes that describe them."""
        raise NotImplementedError

    def _belief(self, counts: Vector, scores: Matrix) -> Vector | None:
        """Return a Dirichlet prior on the classes' shares, if those are to be estimated."""
        return None

    def _semilearn(self, X: Matrix, team: Team) -> Matrix:
        raise NotImplementedError

    # Fitting

    def _settings(self) -> dict[str, str]:
        """Spell out the parameters that the survey and its factorisations depend on."""
        params = self.get_params(deep=False)
        shaping = {name: params[name] for name in params.keys() - _FREE_PARAMETERS}
        return {name: "own" if callable(each) else repr(each) for name, each in shaping.items()}

    def _require_same_settings(self) -> None:
        self._require_fitted()
        if changed := sorted(dict(self._settings().items() - self._fitted_settings.items())):
            raise ValueError(f"{' and '.join(changed)} changed since the fit. Call fit again.")

    def _given_prior(self, classes: Labels) -> Vector | None:
        return None if self.class_prior is None else as_prior(self.class_prior, classes)

    def _survey_rows(self, X: Matrix, affinity: Any, team: Team) -> Survey:
        distinct = distinct_rows(X, np.arange(len(X)))
        if affinity is not None:  # Equal rows may have different edges.
            distinct = distinct._replace(starts=np.arange(len(X)))
        if len(distinct.starts) == 1:
            raise ValueError("Every row of X is the same, so nothing tells the classes apart.")
        if 0 < (span := np.ptp(X, axis=0).max()) < _LEAST_SPAN:
            raise ValueError(f"X's columns span at most {span:g}, too little to square. Rescale X.")
        if self.solver == "dense":
            limits.require_room(len(distinct.starts), self._DENSE_MATRICES)
        rows, nodes = X[distinct.index], distinct.runs(len(X))
        graph = None if affinity is None else as_graph(affinity, nodes)
        self._report(f"finding the neighbours of {len(rows):,} distinct rows")
        return self._survey_nodes(rows, nodes, graph, team)

    def _learn(self, classes: Labels, codes: Indexes, prior: Vector | None, team: Team) -> None:
        survey = self._survey
        if survey.members is None:
            self._report("factorising the penalties")
            survey.members = self._members(team)
        problem = survey.problem(codes, len(classes))
        self._report(f"solving for {len(problem.nodes):,} labelled rows")
        self._codes = codes
        self._committee = fit_committee(survey.manifolds, survey.members, problem, team)
        self._calibration = self._calibrate(problem, prior, guess_sizes=True)
        reached = survey.manifolds[0].reached_from(problem.nodes)
        # A graph in many pieces has gaps everywhere, so they mean nothing.
        if reached.mean() > _NEARLY_ALL and self._committee.misses_valley(
            self._calibration.offsets, survey.manifolds[0], problem
        ):
            self._committee = self._committee.leader_alone()
            self._calibration = self._calibrate(problem, prior, guess_sizes=False)

        scores = (self._committee.scores + self._calibration.offsets)[survey.nodes]
        self.classes_, self.transduction_ = classes, classes[scores.argmax(axis=1)]
        self.label_distributions_ = softmax(self._calibration.slope * scores)
        self.class_prior_ = self.label_distributions_.mean(axis=0)
        self.unreached_ = ~reached[survey.nodes]

    def _calibrate(self, problem: Problem, prior: Vector | None, guess_sizes: bool) -> Calibration:
        scores, left_out = self._committee.scores, self._committee.left_out
        counts, tried = problem.targets.sum(axis=0), testable(problem, left_out)
        if prior is None:
            belief = self._belief(counts, scores) if guess_sizes else None
        else:
            # Repeats count. The nodes' order is scrambled, so that any stride through it is fair.
            scores = scores[np.sort(self._survey.nodes)]
            belief = _KNOWN_PRIOR * counts.sum() * prior
        return calibrate(scores, left_out[tried], problem.targets[tried], belief)

    # Predicting

    def _scores(self, X: Any) -> tuple[Matrix, float]:
        """Return the scores of new rows, and the slope that makes them logits."""
        rows = self._new_features(X)
        if isinstance(rows, Csr):
            rows = as_matrix(X)
        way = parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        if way != "unlearn":
            self._require_same_settings()
        with self._team() as team:
            if way == "relearn":
                return self._relearn(rows, team)
            scores = (
                self._semilearn(rows, team) if way == "semilearn" else self._unlearn(rows, team)
            )
        return scores + self._calibration.offsets, self._calibration.slope

    def _unlearn(self, X: Matrix, team: Team) -> Matrix:
        parts = (X[part] for part in batches(len(X), _CELLS_PER_ROW))
        manifolds = self._survey.manifolds
        return np.concatenate([self._committee.extend(part, manifolds, team) for part in parts])

    def _relearn(self, X: Matrix, team: Team) -> tuple[Matrix, float]:
        if self._survey.own_graph:
            raise ValueError(
                "out_of_sample='relearn' needs edges for the new rows, and the graph given to fit "
                "has none. Fit on all the rows with a graph of them all, or use 'unlearn'."
            )
        twin, survey = clone(self).set_params(verbose=False), self._survey
        twin._survey = twin._survey_rows(np.vstack([survey.rows[survey.nodes], X]), None, team)
        codes = np.append(self._codes, np.full(len(X), UNLABELLED))
        twin._learn(self.classes_, codes, self._given_prior(self.classes_), team)
        scores = twin._committee.scores[twin._survey.nodes[-len(X) :]]
        return scores + twin._calibration.offsets, twin._calibration.slope
