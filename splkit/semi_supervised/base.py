"""What LapRLS and MKDPD share: everything but the basis and the penalty."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, ClassVar, TypeVar, cast

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone
from splkit._estimator.inputs import LARGEST, as_floats, as_weights
from splkit._estimator.labels import (
    UNLABELLED,
    as_labels,
    check_class_count,
    require_two_classes,
)
from splkit._estimator.numerics import softmax
from splkit._estimator.sparse import Csr, Features, joined
from splkit._estimator.stored import (
    FINITE,
    IF_SET,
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
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Mask, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.groups import group_codes
from splkit.data.labels import Votes, as_prior, encode_partial, with_named_classes
from splkit.data.transformer import Rows, fit_transformer
from splkit.ensemble.calibration import Calibration
from splkit.ensemble.support import Support, faded_logits
from splkit.ensemble.weights import Ensemble, fit_members
from splkit.geometry.distinct import distinct_rows
from splkit.graph.neighbors import (
    NeighborGraph,
    NeighborLists,
    ScaledRows,
    StoredGraph,
    TrainingRows,
    as_graph,
)
from splkit.members.base import Member
from splkit.semi_supervised import limits
from splkit.semi_supervised.stacking import FewLabels, combine, stack

Self = TypeVar("Self", bound="ManifoldClassifier")

_FREE_PARAMETERS = {"class_prior", "unlabeled", "out_of_sample", "regularizer", "verbose", "n_jobs"}
_MOST_GRAPHS = 8  # A limit on files, because each graph may cost a copy of the rows.
_LEAST_SPAN = 1e-145


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _label_weights(sample_weight: Any, codes: Indexes) -> Vector:
    """Validate the weights. A row with no label needs none, so its weight may be missing."""
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape == codes.shape:
        weights = np.where(np.isnan(weights) & (codes == UNLABELLED), 0, weights)
    return as_weights(weights, len(codes))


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
    """For each training row, the index of its distinct row, which the graphs call a point."""
    _codes: Annotated[Indexes, Shape("n_rows"), Below("n_classes", UNLABELLED)]
    _weights: Annotated[Vector | None, Shape("n_rows"), Within(0, FINITE)]
    _groups: Annotated[Indexes | None, Shape("n_rows"), Below(lambda it: 2 * it.n_rows)]
    _scaled: Annotated[list[Annotated[ScaledRows, SHARED]], Within(1, _MOST_GRAPHS)]
    """The rows under each graph's scaler. The last graph is the main one."""
    _affinities: StoredGraph | None
    """The graph that was given to ``fit``, if any."""
    _ensemble: Ensemble
    _calibration: Calibration
    _support: Support | None
    transduction_: RowLabels
    label_distributions_: Annotated[Matrix, Shape("n_rows", "n_classes"), SHARE]
    class_prior_: Annotated[Vector, Shape("n_classes"), UNCHECKED]
    unreached_: Annotated[Mask, Shape("n_rows")]
    mislabel_proba_: Annotated[Vector, Shape("n_rows"), SHARE, IF_SET]
    suggested_labels_: Annotated[RowLabels, IF_SET]
    noise_rate_: Annotated[float, SHARE, IF_SET]

    def fit(
        self: Self,
        X: Any,
        y: Any,
        graph: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model to labelled and unlabelled rows together.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            A table may hold text, dates and missing values. Of a sparse matrix, the 4,096 columns
            that the most rows use are kept.
        y : array of shape (n_rows,)
            The labels. None, NaN and the value of ``unlabeled`` mark a row that has none.
        graph : array or sparse matrix of shape (n_rows, n_rows) or None, default None
            Affinities between the rows, to use in place of the nearest-neighbour graph. It is
            made symmetric, and its diagonal is ignored.
        sample_weight : array of shape (n_rows,) or None, default None
            Each label's weight relative to the others. A weight of 0 hides the label and keeps the
            row. An unlabelled row's weight is not used, and may be NaN.
        groups : array of shape (n_rows,) or None, default None
            Each row's subject, document or source. A label is judged without the others of its
            group, which may share its mistake.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._refuse_unused(self.get_params(deep=False))
        with self._fitting() as team:
            self._transformer, (features, _) = fit_transformer(X, narrow=True)
            self._remember_columns(self._transformer.width, self._transformer.names)
            self._read_labels(y, len(features), sample_weight, groups)
            self._join_rows(features, graph, team)
            self._fitted_settings = self._settings()
            self._learn(team)
        return self

    def relabel(self: Self, y: Any, *, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the same rows to new labels, reusing the graph.

        The result is that of ``fit``, in less time. ``class_prior`` and ``regularizer`` may have
        changed since the fit, but no parameter that shapes the graph or the kernel. A model that
        was loaded or unpickled builds its graph again at the first call.

        Parameters
        ----------
        y : array of shape (n_rows,)
            The labels of all the training rows, marked as for ``fit``.
        sample_weight, groups : array of shape (n_rows,) or None, default None
            As for ``fit``. Those of the earlier fit are not kept.

        Returns
        -------
        self

        Examples
        --------
        >>> from splkit import MKDPDClassifier
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> model = MKDPDClassifier().fit(X, [0, -1, -1, 1, -1, -1])
        >>> model.relabel([1, -1, -1, 0, -1, -1]).transduction_
        array([1, 1, 1, 0, 0, 0])
        """
        self._require_same_settings()
        self._refuse_unused(_FREE_PARAMETERS)
        fitted = dict(vars(self))
        with self._fitting() as team:
            vars(self).update(fitted)
            self._read_labels(y, len(self._codes), sample_weight, groups)
            self._learn(team)
        return self

    def fit_predict(
        self, X: Any, y: Any, graph: Any = None, *, sample_weight: Any = None, groups: Any = None
    ) -> Labels:
        """Fit the model, and return the class of each training row.

        Parameters
        ----------
        X, y, graph, sample_weight, groups
            As for ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
            The attribute ``transduction_``.
        """
        return self.fit(X, y, graph, sample_weight=sample_weight, groups=groups).transduction_

    def decision_function(self, X: Any) -> Matrix:
        """Return each row's class scores, of which the highest is its predicted class.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            New rows, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            With two classes, a positive score stands for ``classes_[1]``.
        """
        scores, _ = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Labels:
        """Return the likeliest class of each row.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            New rows, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows,)
            Values from ``classes_``.
        """
        scores, _ = self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Matrix:
        """Return class probabilities. The likeliest class is always the one ``predict`` gives.

        A row that is far from the training rows keeps its class, with less confidence. A row on
        a wholly different scale gets ``class_prior_``.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            New rows, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``, and each row sums to 1.
        """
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

    def _find_neighbors(self, team: Team) -> list[NeighborLists]:
        """Return the distinct rows' neighbours under each graph's scaler."""
        raise NotImplementedError

    def _edge_rule(self, lists: NeighborLists) -> Callable[[Neighbors], Graph]:
        """Return the function that joins these neighbours, once they are numbered as nodes."""
        raise NotImplementedError

    def _refuse_unused(self, names: Collection[str]) -> None:
        """Refuse any of these parameters that is set, if the others leave it without effect."""

    def _prepare_members(self, team: Team) -> tuple[list[Member], Vector]:
        """Return the members and their prior weights, and set ``sigma_`` and any ``density_``."""
        raise NotImplementedError

    @property
    def _is_classic(self) -> bool:
        """Whether this is a published method, with no label pacing or estimate of class sizes."""
        return True

    def _regularizer(self) -> Any:
        return None

    def _semilearn(self, X: Features, team: Team) -> Matrix:
        raise NotImplementedError

    # Fitting

    def _settings(self) -> dict[str, str]:
        """Return the parameters that the graphs and the members depend on, as text."""
        params = self.get_params(deep=False)
        shaping = {name: params[name] for name in params.keys() - _FREE_PARAMETERS}
        return {name: "own" if callable(each) else repr(each) for name, each in shaping.items()}

    def _require_same_settings(self) -> None:
        self._require_fitted()
        if changed := sorted(dict(self._settings().items() - self._fitted_settings.items())):
            raise ValueError(f"{' and '.join(changed)} changed since the fit. Call fit again.")

    def _read_labels(self, y: Any, n_rows: int, sample_weight: Any, groups: Any) -> None:
        classes, codes = encode_partial(as_labels(y, n_rows), self.unlabeled)
        classes, codes = with_named_classes(self.class_prior, classes, codes, self.unlabeled)
        # A fit holds about seven matrices of rows by classes, or twenty with all the members.
        check_class_count(
            len(classes), n_rows, (56 if self._is_classic else 160) * len(classes) * n_rows
        )
        self._weights = None if sample_weight is None else _label_weights(sample_weight, codes)
        if self._weights is not None:
            require_two_classes(classes, codes[codes >= 0], self._weights[codes >= 0])
            codes[self._weights == 0] = UNLABELLED
        self._groups = None if groups is None else group_codes(groups, n_rows)
        self.classes_, self._codes = classes, codes
        self._given_prior()

    def _given_prior(self) -> Vector | None:
        return None if self.class_prior is None else as_prior(self.class_prior, self.classes_)

    def _join_rows(self, X: Features, affinity: Any, team: Team) -> None:
        """Keep the distinct rows and their graphs, which do not depend on the labels."""
        distinct = distinct_rows(X, np.arange(len(X)))
        if affinity is not None:  # Equal rows may have different edges.
            distinct = distinct._replace(starts=np.arange(len(X)))
        if len(distinct.starts) == 1:
            raise ValueError("Every row of X is the same, so nothing tells the classes apart.")
        span = np.abs(X.values).max(initial=0) if isinstance(X, Csr) else np.ptp(X, axis=0).max()
        if 0 < span < _LEAST_SPAN:
            raise ValueError(f"X's columns span at most {span:g}, too little to square. Rescale X.")
        if self.solver == "dense":
            limits.require_room(len(distinct.starts), self._DENSE_MATRICES)
        self._rows, self._places = TrainingRows(X[distinct.index]), distinct.runs(len(X))
        self._affinities = None if affinity is None else as_graph(affinity, self._places)
        self._report(f"finding the neighbours of {len(distinct.starts):,} distinct rows", 0)
        self._build_graphs(self._find_neighbors(team), team)
        rows = self._as_seen(self._rows.values, team)
        self._support = Support.fit(rows, self._transformer.indicators, team)

    def _build_graphs(self, found: list[NeighborLists], team: Team) -> None:
        def join(lists: NeighborLists) -> NeighborGraph:
            return lists.joined(self._rows, self._affinities or self._edge_rule(lists))

        self._graphs: list[NeighborGraph] = team.map(join, found)
        self._scaled = [graph.scaled for graph in self._graphs]
        self._members: tuple[list[Member], Vector] | None = None

    @property
    def _own_graph(self) -> bool:
        return self._affinities is not None

    def _as_seen(self, X: Features, team: Team) -> Features:
        """Normalise the rows if the distance is the cosine, which ignores their lengths."""
        scaler = self._scaled[-1].scaler.by_column()
        return scaler(X, team) if scaler.normalise else X

    def _targets(self, rows: Indexes, weights: Vector) -> FewLabels:
        """Gather these rows' labels by point. Copies of a row share one vote and one group."""
        points, groups = self._places[rows], None
        if self._groups is not None:
            groups = np.full(len(self._rows.values), self._groups.max())
            np.minimum.at(groups, points, self._groups[rows])
        weights = weights / np.bincount(points)[points]
        votes = Votes.pooled(points, self._codes[rows], len(self.classes_), weights)
        return cast(FewLabels, FewLabels.of(votes, groups))

    def _learn(self, team: Team) -> Matrix:
        """Fit the members and their ensemble to the labels, and return the rows' scores."""
        if not self._graphs:
            self._build_graphs([each.lists(team) for each in self._scaled], team)
        if self._members is None:
            self._report("factorising the penalties", 0.6)
            self._members = self._prepare_members(team)
        (members, trust), rows = self._members, np.flatnonzero(self._codes != UNLABELLED)
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        targets, codes = self._targets(rows, weights), self._codes[rows]
        self._report(f"solving for {len(targets.rows):,} labelled rows", 0.75)
        fits = fit_members(members, targets, team)
        stacked = stack(fits, trust, targets)
        places = np.searchsorted(targets.rows, self._places[rows])
        if (regularizer := self._regularizer()) is not None:
            pace = stacked.pace(regularizer, places, codes)
            if pace.min() < 1:
                fits = fit_members(members, self._targets(rows, weights * pace), team)

        prior, guesses = self._given_prior(), not self._is_classic
        self._ensemble, self._calibration, scores = combine(
            fits, stacked, targets, prior, guesses, self._places
        )
        scores = scores[self._places]
        best, suggested = scores.argmax(axis=1), scores.argmax(axis=1)
        rivals, given = stacked.posterior(places, codes), (np.arange(len(rows)), codes)
        wrong, rivals[given] = np.clip(1 - rivals[given], 0, 1), -1
        suggested[rows] = rivals.argmax(axis=1)
        if not self._is_classic:
            best[rows] = codes
        self.transduction_, self.suggested_labels_ = self.classes_[best], self.classes_[suggested]
        self.mislabel_proba_ = np.bincount(rows, wrong, len(scores)).astype(float)
        self.noise_rate_ = min(float(np.average(wrong, weights=weights)), 1.0)
        self.label_distributions_ = softmax(self._calibration.slope * scores)
        self.class_prior_ = self.label_distributions_.mean(axis=0)
        self.unreached_ = ~self._graphs[-1].reached_from(targets.rows)[self._places]
        return scores

    # Storing

    def __getstate__(self) -> dict[str, Any]:
        # The graphs and the members' factorisations are large, and ``relabel`` can rebuild them.
        dropped: dict[str, Any] = {"_graphs": [], "_members": None}
        return {name: dropped.get(name, each) for name, each in vars(self).items()}

    def _check_saved(self) -> None:
        self._require_same_settings()

    def _check_loaded(self) -> None:
        super()._check_loaded()
        # Predicting by "relearn" is a fit, so the parameters, rows and labels must allow one.
        self._check_parameters()
        self._given_prior()
        rows, labelled = self._rows.values, self._codes != UNLABELLED
        n_distinct = len(distinct_rows(rows, np.arange(len(rows))).starts)
        require(self._own_graph or n_distinct > 1, "rows", "not all be the same")
        require(len(np.unique(self._places)) == len(rows), "places", "leave no row out")
        require(len(np.unique(self._codes[labelled])) > 1, "codes", "include two classes")
        require(self._weights is None or self._weights[labelled].all(), "weights", "be positive")
        require(self._calibration.slope > 1 / LARGEST, "slope", "be positive")
        if self._support is not None:
            shares = self.class_prior_
            require(((shares > 0) & (shares <= 1)).all(), "class_prior", "hold shares")
        self._fitted_settings, self._graphs, self._members = self._settings(), [], None

    # Predicting

    def _scores(self, X: Any) -> tuple[Matrix, float]:
        """Return the scores of new rows, and the slope that makes them logits."""
        self._require_fitted()
        rows, emptiness = self._transformer.read(X, type(self).__name__)
        way = parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        if way != "unlearn":
            self._require_same_settings()
        slope, offsets = self._calibration
        with self._team() as team:
            if way == "relearn":
                batch, slope = self._relearn(rows, team)
            elif way == "semilearn":
                batch = self._semilearn(rows, team) + offsets

            def logits(part: slice) -> Matrix:
                if way == "unlearn":
                    return slope * (self._ensemble(rows[part], team) + offsets)
                return slope * batch[part]

            seen = Rows(self._as_seen(rows, team), emptiness)
            return faded_logits(logits, seen, self._support, self.class_prior_, team) / slope, slope

    def _relearn(self, X: Features, team: Team) -> tuple[Matrix, float]:
        if self._own_graph:
            raise ValueError(
                "out_of_sample='relearn' needs edges for the new rows, and the graph given to fit "
                "has none. Fit on all the rows with a graph of them all, or use 'unlearn'."
            )
        twin = clone(self).set_params(verbose=False)
        twin._transformer, twin.classes_, new = self._transformer, self.classes_, (0, len(X))
        twin._codes = np.pad(self._codes, new, constant_values=UNLABELLED)
        twin._weights = None if self._weights is None else np.pad(self._weights, new)
        twin._groups = None if self._groups is None else np.pad(self._groups, new)
        twin._join_rows(joined(self._rows.values[self._places], X), None, team)
        return twin._learn(team)[-len(X) :], twin._calibration.slope
