"""What LapRLS and MKDPD share: everything but the basis and the penalty."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone
from splkit._estimator.inputs import as_floats, as_weights
from splkit._estimator.labels import (
    UNLABELLED,
    as_labels,
    check_class_count,
    require_two_classes,
)
from splkit._estimator.numerics import softmax
from splkit._estimator.sparse import Csr, Features, joined
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.data.groups import group_codes
from splkit.data.labels import encode_partial, with_named_classes
from splkit.data.transformer import Rows
from splkit.ensemble.support import Support, faded_logits, mixed
from splkit.ensemble.weights import fit_members
from splkit.geometry.distinct import distinct_rows
from splkit.graph.neighbors import (
    NeighborGraph,
    NeighborLists,
    TrainingRows,
    as_graph,
)
from splkit.members.base import Member
from splkit.semi_supervised import limits
from splkit.semi_supervised.fitted import FREE_PARAMETERS, FittedManifold
from splkit.semi_supervised.stacking import FewLabels, combine, stack

Self = TypeVar("Self", bound="ManifoldClassifier")

_LEAST_SPAN = 1e-145


def _label_weights(sample_weight: Any, codes: Indexes) -> Vector:
    """Validate the weights. A row with no label needs none, so its weight may be missing."""
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape == codes.shape:
        weights = np.where(np.isnan(weights) & (codes == UNLABELLED), 0, weights)
    return as_weights(weights, len(codes))


class ManifoldClassifier(FittedManifold):
    """Least squares on the labelled rows, under a penalty that all the rows shape."""

    _DENSE_MATRICES: ClassVar[int]
    """How many square matrices of all the rows the dense solver holds at once."""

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
            features, emptiness = self._fit_rows(X, y, narrow=True)
            # A user's graph may place an empty row as well as any other.
            self._emptiness = emptiness if graph is None and emptiness.any() else None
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
        self._refuse_unused(FREE_PARAMETERS)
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
        a wholly different scale gets ``class_prior_``. So does an empty row, unless an empty
        training row has a label.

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

        self._graphs = team.map(join, found)
        self._scaled = [graph.scaled for graph in self._graphs]
        self._members = None

    def _as_seen(self, X: Features, team: Team) -> Features:
        """Normalise the rows if the distance is the cosine, which ignores their lengths."""
        scaler = self._scaled[-1].scaler.by_column()
        return scaler(X, team) if scaler.normalise else X

    def _learn(self, team: Team) -> Matrix:
        """Fit the members and their ensemble to the labels, and return the rows' scores."""
        if not self._graphs:
            self._build_graphs([each.lists(team) for each in self._scaled], team)
        if self._members is None:
            self._report("factorising the penalties", 0.6)
            self._members = self._prepare_members(team)
        (members, trust), rows = self._members, np.flatnonzero(self._codes != UNLABELLED)
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        points, codes = self._places[rows], self._codes[rows]
        groups = None if self._groups is None else self._groups[rows]
        targets = FewLabels.by_point(points, codes, weights, groups, len(self.classes_))
        self._report(f"solving for {len(targets.rows):,} labelled rows", 0.75)
        fits = fit_members(members, targets, team)
        stacked, places = stack(fits, trust, targets), np.searchsorted(targets.rows, points)
        if (regularizer := self._regularizer()) is not None:
            pace = stacked.pace(regularizer, places, codes)
            if pace.min() < 1:
                paced = FewLabels.by_point(
                    points, codes, weights * pace, groups, len(self.classes_)
                )
                fits = fit_members(members, paced, team)

        self._ensemble, self._calibration, scores = combine(
            fits, stacked, targets, self._given_prior(), not self._is_classic, self._places
        )
        self.unreached_ = ~self._graphs[-1].reached_from(points)[self._places]
        return self._conclude(scores[self._places], rows, weights, stacked.posterior(places, codes))

    def _conclude(self, scores: Matrix, rows: Indexes, weights: Vector, truth: Matrix) -> Matrix:
        """Set the rows' classes and the verdicts on their labels, and return their final scores.

        ``truth`` has the probabilities of the true class at the labelled ``rows``.
        """
        slope, codes = self._calibration.slope, self._codes[rows]
        self.label_distributions_ = softmax(slope * scores)
        self.class_prior_ = self.label_distributions_.mean(axis=0)
        if (emptiness := self._emptiness) is not None:
            # Empty rows tell nothing of their class, unless some of them have a label.
            self._transformer = replace(self._transformer, knows_empty=bool(emptiness[rows].any()))
            if not self._transformer.knows_empty:
                self.class_prior_ = np.average(self.label_distributions_, 0, 1 - emptiness)
                scores = mixed(np.log(self.class_prior_) / slope, scores, emptiness)
                self.label_distributions_ = softmax(slope * scores)

        best, suggested = scores.argmax(axis=1), scores.argmax(axis=1)
        given = np.arange(len(rows)), codes
        wrong, truth[given] = np.clip(1 - truth[given], 0, 1), -1
        suggested[rows] = truth.argmax(axis=1)
        if not self._is_classic:
            best[rows] = codes
        self.transduction_, self.suggested_labels_ = self.classes_[best], self.classes_[suggested]
        self.mislabel_proba_ = np.bincount(rows, wrong, len(scores)).astype(float)
        self.noise_rate_ = min(float(np.average(wrong, weights=weights)), 1.0)
        return scores

    # Predicting

    def _scores(self, X: Any) -> tuple[Matrix, float]:
        """Return the scores of new rows, and the slope that makes them logits."""
        rows, emptiness = self._new_rows(X)
        way = parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        if way != "unlearn":
            self._require_same_settings()
        slope, offsets = self._calibration
        with self._team() as team:
            if way == "relearn":
                batch, slope = self._relearn(Rows(rows, emptiness), team)
            elif way == "semilearn":
                batch = self._semilearn(rows, team) + offsets

            def logits(part: slice) -> Matrix:
                if way == "unlearn":
                    return slope * (self._ensemble(rows[part], team) + offsets)
                return slope * batch[part]

            seen = Rows(self._as_seen(rows, team), emptiness)
            return faded_logits(logits, seen, self._support, self.class_prior_, team) / slope, slope

    def _relearn(self, batch: Rows, team: Team) -> tuple[Matrix, float]:
        if self._own_graph:
            raise ValueError(
                "out_of_sample='relearn' needs edges for the new rows, and the graph given to fit "
                "has none. Fit on all the rows with a graph of them all, or use 'unlearn'."
            )
        (X, emptiness), twin = batch, clone(self).set_params(verbose=False)
        known = np.zeros(len(self._codes)) if self._emptiness is None else self._emptiness
        twin._emptiness = np.append(known, emptiness)
        twin._transformer, twin.classes_, new = self._transformer, self.classes_, (0, len(X))
        twin._codes = np.pad(self._codes, new, constant_values=UNLABELLED)
        twin._weights = None if self._weights is None else np.pad(self._weights, new)
        twin._groups = None if self._groups is None else np.pad(self._groups, new)
        twin._join_rows(joined(self._rows.values[self._places], X), None, team)
        return twin._learn(team)[-len(X) :], twin._calibration.slope
