"""What LapRLS and MKDPD share: everything but the basis and the penalty."""

from typing import Annotated, Any, ClassVar, TypeVar, cast

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone
from splkit._estimator.inputs import require_dense
from splkit._estimator.labels import UNLABELLED, as_labels, check_class_count
from splkit._estimator.numerics import batches, softmax
from splkit._estimator.stored import (
    SHARE,
    SHARED,
    UNCHECKED,
    Below,
    RowLabels,
    Shape,
    Within,
    require,
)
from splkit._jit.graphs import Graph
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Mask, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.labels import Votes, as_prior, encode_partial
from splkit.ensemble.calibration import Calibration, calibrate
from splkit.ensemble.weights import (
    Ensemble,
    average,
    ensemble_weights,
    fit_members,
    misses_valley,
    testable,
)
from splkit.geometry.distinct import distinct_rows
from splkit.graph.neighbors import NeighborGraph, TrainingRows, as_graph
from splkit.members.base import Fit, Member, Targets
from splkit.semi_supervised import limits

Self = TypeVar("Self", bound="ManifoldClassifier")

_CELLS_PER_ROW = 256  # For its neighbours, its scaled points and its scores.
_FREE_PARAMETERS = {"class_prior", "unlabeled", "out_of_sample", "verbose", "n_jobs"}
_BYTES_PER_SCORE = 56  # A fit holds about seven matrices of rows by classes.
_NEARLY_ALL = 0.9
_MOST_GRAPHS = 8  # In a file. Each may cost a copy of the rows.
_LEAST_SPAN = 1e-145
_KNOWN_PRIOR = 1000.0  # What a user's prior weighs, for each label.


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class ManifoldClassifier(TableClassifier):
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

    _rows: Annotated[TrainingRows, Shape("n_points", "n_features"), SHARED]
    """The distinct training rows."""
    _places: Annotated[Indexes, Shape("n_rows"), Below("n_points")]
    """Which of them each training row became."""
    _codes: Annotated[Indexes, Shape("n_rows"), Below("n_classes", UNLABELLED)]
    _graphs: Annotated[list[Annotated[NeighborGraph, SHARED]], Within(1, _MOST_GRAPHS)]
    """One for each scaler. The first is the main one."""
    _own_graph: bool
    _ensemble: Ensemble
    _calibration: Calibration
    transduction_: RowLabels
    label_distributions_: Annotated[Matrix, Shape("n_rows", "n_classes"), SHARE]
    class_prior_: Annotated[Vector, Shape("n_classes"), UNCHECKED]
    unreached_: Annotated[Mask, Shape("n_rows")]

    def fit(self: Self, X: Any, y: Any, graph: Any = None) -> Self:
        """Fit to rows ``X``, of which those with ``y`` of -1, None or NaN are unlabelled.

        ``graph`` is a square array or sparse matrix of affinities between the rows, to use in
        place of the nearest-neighbour graph. It is made symmetric, and its diagonal is ignored.
        """
        self._check_parameters()
        with self._fitting() as team:
            features = require_dense(self._fit_features(X))
            classes, codes = self._encode(y, len(features))
            prior = self._given_prior(classes)
            self._join_rows(features, graph, team)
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
            classes, codes = self._encode(y, len(self._codes))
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

    # What a learner supplies

    def _check_parameters(self) -> None:
        parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        parameters.choice("solver", self.solver, limits.SOLVERS)
        if not is_auto(self.scale):
            parameters.flag("scale", self.scale)
        parameters.number("gamma_ambient", self.gamma_ambient, 1e-30, 1e30)
        parameters.number("gamma_intrinsic", self.gamma_intrinsic, 0, 1e30)

    def _build_graphs(self, given: Graph | None, team: Team) -> list[NeighborGraph]:
        """Find the distinct rows' neighbours, and join them unless the edges are given."""
        raise NotImplementedError

    def _prepare_members(self, team: Team) -> list[Member]:
        """Prepare the members, the main graph's first, and set ``sigma_`` and its like."""
        raise NotImplementedError

    def _belief(self, counts: Vector, scores: Matrix) -> Vector | None:
        """Return a Dirichlet prior on the classes' shares, if those are to be estimated."""
        return None

    def _semilearn(self, X: Matrix, team: Team) -> Matrix:
        raise NotImplementedError

    # Fitting

    def _settings(self) -> dict[str, str]:
        """Spell out the parameters that the graphs and the members depend on."""
        params = self.get_params(deep=False)
        shaping = {name: params[name] for name in params.keys() - _FREE_PARAMETERS}
        return {name: "own" if callable(each) else repr(each) for name, each in shaping.items()}

    def _require_same_settings(self) -> None:
        self._require_fitted()
        if changed := sorted(dict(self._settings().items() - self._fitted_settings.items())):
            raise ValueError(f"{' and '.join(changed)} changed since the fit. Call fit again.")

    def _encode(self, y: Any, n_rows: int) -> tuple[Labels, Indexes]:
        classes, codes = encode_partial(as_labels(y, n_rows), self.unlabeled)
        check_class_count(len(classes), n_rows, _BYTES_PER_SCORE * len(classes) * n_rows)
        return classes, codes

    def _given_prior(self, classes: Labels) -> Vector | None:
        return None if self.class_prior is None else as_prior(self.class_prior, classes)

    def _join_rows(self, X: Matrix, affinity: Any, team: Team) -> None:
        """Keep the distinct rows and their graphs, which do not depend on the labels."""
        distinct = distinct_rows(X, np.arange(len(X)))
        if affinity is not None:  # Equal rows may have different edges.
            distinct = distinct._replace(starts=np.arange(len(X)))
        if len(distinct.starts) == 1:
            raise ValueError("Every row of X is the same, so nothing tells the classes apart.")
        if 0 < (span := np.ptp(X, axis=0).max()) < _LEAST_SPAN:
            raise ValueError(f"X's columns span at most {span:g}, too little to square. Rescale X.")
        if self.solver == "dense":
            limits.require_room(len(distinct.starts), self._DENSE_MATRICES)
        self._rows, self._places = TrainingRows(X[distinct.index]), distinct.runs(len(X))
        given = None if affinity is None else as_graph(affinity, self._places)
        self._report(f"finding the neighbours of {len(distinct.starts):,} distinct rows")
        self._graphs, self._own_graph = self._build_graphs(given, team), given is not None
        self._members: list[Member] | None = None

    def _learn(self, classes: Labels, codes: Indexes, prior: Vector | None, team: Team) -> Matrix:
        """Fit the members and their ensemble to the labels, and return the rows' scores."""
        if self._members is None:
            self._report("factorising the penalties")
            self._members = self._prepare_members(team)
        targets, graph = (
            Targets.of(Votes.pooled(self._places, codes, len(classes))),
            self._graphs[0],
        )
        self._report(f"solving for {len(targets.rows):,} labelled rows")
        fits = fit_members(self._members, targets, team)
        mean = average(fits, ensemble_weights(fits, targets))
        calibration = self._calibrate(mean, targets, prior, guess_sizes=True)
        reached = graph.reached_from(targets.rows)
        # A graph in many pieces has gaps everywhere, so a gap in it is no evidence.
        if reached.mean() > _NEARLY_ALL and misses_valley(
            fits[0], mean, calibration.offsets, graph, targets
        ):
            mean = average(fits, np.eye(len(fits))[0])
            calibration = self._calibrate(mean, targets, prior, guess_sizes=False)

        self._codes, self._calibration = codes, calibration
        self._ensemble = cast(Ensemble, mean.function)
        scores = (mean.scores + calibration.offsets)[self._places]
        self.classes_, self.transduction_ = classes, classes[scores.argmax(axis=1)]
        self.label_distributions_ = softmax(calibration.slope * scores)
        self.class_prior_ = self.label_distributions_.mean(axis=0)
        self.unreached_ = ~reached[self._places]
        return scores

    def _calibrate(
        self, mean: Fit, targets: Targets, prior: Vector | None, guess_sizes: bool
    ) -> Calibration:
        _, held_out, scores = mean
        counts, tried = targets.shares.sum(axis=0), testable(targets, held_out)
        if prior is None:
            belief = self._belief(counts, scores) if guess_sizes else None
        else:
            # A known prior is of all the rows, so repeats count. The distinct rows are in a
            # scrambled order, and keeping it makes any stride through them a fair sample.
            scores = scores[np.sort(self._places)]
            belief = _KNOWN_PRIOR * counts.sum() * prior
        return calibrate(scores, held_out[tried], targets.shares[tried], belief)

    # Storing

    def __getstate__(self) -> dict[str, Any]:
        # The members' factorisations are large, and are built again when they are next needed.
        return {name: None if name == "_members" else each for name, each in vars(self).items()}

    def _check_saved(self) -> None:
        self._require_same_settings()

    def _check_loaded(self) -> None:
        super()._check_loaded()
        # Predicting by "relearn" is a fit, so the parameters, rows and labels must allow one.
        self._check_parameters()
        self._given_prior(self.classes_)
        rows, labels = self._rows.values, np.unique(self._codes[self._codes != UNLABELLED])
        require(self._own_graph or (rows != rows[:1]).any(), "rows", "not all be the same")
        require(len(np.unique(self._places)) == len(rows), "places", "leave no row out")
        require(len(labels) == len(self.classes_), "codes", "include every class")
        self._fitted_settings, self._members = self._settings(), None

    # Predicting

    def _scores(self, X: Any) -> tuple[Matrix, float]:
        """Return the scores of new rows, and the slope that makes them logits."""
        rows = require_dense(self._new_features(X))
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
        parts = batches(len(X), _CELLS_PER_ROW)
        return np.concatenate([self._ensemble(X[part], team) for part in parts])

    def _relearn(self, X: Matrix, team: Team) -> tuple[Matrix, float]:
        if self._own_graph:
            raise ValueError(
                "out_of_sample='relearn' needs edges for the new rows, and the graph given to fit "
                "has none. Fit on all the rows with a graph of them all, or use 'unlearn'."
            )
        twin = clone(self).set_params(verbose=False)
        twin._join_rows(np.vstack([self._rows.values[self._places], X]), None, team)
        codes = np.append(self._codes, np.full(len(X), UNLABELLED))
        scores = twin._learn(self.classes_, codes, self._given_prior(self.classes_), team)
        return scores[-len(X) :], twin._calibration.slope
