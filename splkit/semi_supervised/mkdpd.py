"""The classifier whose kernel widths follow the density of the data."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.stored import UNCHECKED, Shape, stored
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.data.scaling import METRICS, learnt_scalers, metric_scaler
from splkit.ensemble.weights import weighted_sum
from splkit.geometry.density import RULES
from splkit.graph.neighbors import NeighborGraph, NeighborLists, TrainingRows, first
from splkit.members.base import Member
from splkit.semi_supervised.base import ManifoldClassifier, is_auto
from splkit.semi_supervised.default_method import DefaultMethod
from splkit.semi_supervised.paper_method import PaperMethod
from splkit.semi_supervised.widths import WidthRule


@stored("MKDPDClassifier")
class MKDPDClassifier(ManifoldClassifier):
    """Learn from a few labels and many unlabelled rows, and label new rows too.

    The model is ``f(x) = Σ_j a_j exp(−|x − x_j|² / 2σ_j²)``, with each width ``σ_j`` in inverse
    proportion to the density at its row (Niu, Ma and Liu, 2016). It minimises the squared error
    on the labelled rows plus a penalty on its roughness over the nearest-neighbour graph.

    By default such a model, with narrow Gaussians, is averaged with smooth ones that ignore the
    graph, by how well each predicts labels hidden from it. ``paper()`` is the published method.
    The sparse solver takes narrow Gaussians to their limit, in which only the graph is left.

    Parameters
    ----------
    out_of_sample : {"unlearn", "semilearn", "relearn"}
        How to label new rows: with the fitted function; with the training rows' scores kept, but
        neighbours and widths estimated again with the new rows; or by fitting again with them
        unlabelled. The last two depend on the whole batch. None changes the fitted model.
    class_prior : dict, Series, array or None
        Each class's share of all the rows. None estimates it.
    metric : {"auto", "euclidean", "cosine"}
        "auto" tames the outliers of a scaled table, and learns two distances from wider data.
    scale : "auto" or bool
        Whether to divide each column by its deviation. "auto" does if their ranges differ widely.
    n_neighbors : "auto" or int
        The neighbours that each row is joined to. "auto" is 20, or fewer below 700 rows.
    density : {"distance", "count"} or callable
        A rule of ``splkit.geometry.knn_density``, or a function from rows to positive values.
        It is given the distinct rows, in an order of their own.
    density_neighbors : int or None
        The neighbours that density is estimated from. None means ``n_neighbors``.
    width : "auto" or float
        ``σ`` at typical density, over the typical distance to the last of those neighbours.
        "auto" is 0.7, or 3 under the stretching penalty. A number fits no smooth models beside it.
    penalty : {"bending", "stretching"}
        The squared Laplacian of a Gaussian-weighted graph; or the paper's
        ``γ_A aᵀ(KᵀK + I)a + γ_I fᵀLf``, with the normalised Laplacian of an unweighted one.
    smoothing : "auto" or float
        The weight of the bending penalty. Raise it towards 1 if many labels are wrong.
    gamma_ambient, gamma_intrinsic : float
        ``γ_A`` and ``γ_I`` in the stretching penalty.
    solver : {"auto", "dense", "sparse"}
        The analytic solution, or one that forms no n × n matrix. "auto" is "dense" up to 1,000
        distinct rows.
    unlabeled : object
        The label that marks an unlabelled row, besides None and NaN. If -1 is a class, pass None.
    verbose : bool
        Whether to print a fit's progress.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_, class_prior_ : ndarray of shape (n_classes,)
        The labels, and the share of the training rows that the model expects each to have.
    transduction_ : ndarray of shape (n_rows,)
        The class that the model gives each training row. Near-duplicates share theirs.
    label_distributions_ : ndarray of shape (n_rows, n_classes)
        Each training row's class probabilities.
    unreached_ : ndarray of bool, of shape (n_rows,)
        The rows that the graph joins to no label. Each is classed as the nearest row that it does.
    density_, sigma_ : ndarray of shape (n_rows,)
        Each row's relative density and kernel width, in the first graph's model and units.
    """

    _WAYS_OUT_OF_SAMPLE = ("unlearn", "semilearn", "relearn")
    _DENSE_MATRICES = 6  # Three for each of two graphs, if both are built at once.

    density_: Annotated[Vector, Shape("n_rows"), UNCHECKED]
    sigma_: Annotated[Vector, Shape("n_rows"), UNCHECKED]

    def __init__(
        self,
        out_of_sample: str = "unlearn",
        *,
        class_prior: Any = None,
        metric: str = "auto",
        scale: bool | str = "auto",
        n_neighbors: str | int = "auto",
        density: str | Callable[[Matrix], Any] = "distance",
        density_neighbors: int | None = None,
        width: str | float = "auto",
        penalty: str = "bending",
        smoothing: str | float = "auto",
        gamma_ambient: float = 1e-4,
        gamma_intrinsic: float = 0.01,
        solver: str = "auto",
        unlabeled: Any = -1,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.out_of_sample = out_of_sample
        self.class_prior = class_prior
        self.metric = metric
        self.scale = scale
        self.n_neighbors = n_neighbors
        self.density = density
        self.density_neighbors = density_neighbors
        self.width = width
        self.penalty = penalty
        self.smoothing = smoothing
        self.gamma_ambient = gamma_ambient
        self.gamma_intrinsic = gamma_intrinsic
        self.solver = solver
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **params: Any) -> "MKDPDClassifier":
        """Return the method as published, with any ``params`` changed."""
        published: dict[str, Any] = {
            "metric": "euclidean",
            "scale": False,
            "n_neighbors": 6,
            "density": "count",
            "density_neighbors": 10,
            "width": 2.5,
            "penalty": "stretching",
        }
        return cls(**published | params)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("metric", self.metric, METRICS)
        parameters.choice("penalty", self.penalty, ("bending", "stretching"))
        if not callable(self.density):
            parameters.choice("density", self.density, RULES)
        if not is_auto(self.n_neighbors):
            parameters.integer("n_neighbors", self.n_neighbors, 1)
        if self.density_neighbors is not None:
            parameters.integer("density_neighbors", self.density_neighbors, 1)
        for name in ("width", "smoothing"):
            if not is_auto(getattr(self, name)):
                parameters.number(name, getattr(self, name), 1e-6, 1e6)

    @property
    def _method(self) -> PaperMethod | DefaultMethod:
        rule = WidthRule(self.density, self.density_neighbors)
        width = None if is_auto(self.width) else float(self.width)
        if self.penalty == "stretching":
            return PaperMethod(rule, width, self.solver, self.gamma_ambient, self.gamma_intrinsic)
        smoothing = None if is_auto(self.smoothing) else float(self.smoothing)
        return DefaultMethod(rule, width, self.solver, smoothing, self.metric == "auto")

    def _build_graphs(self, given: Graph | None, team: Team) -> list[NeighborGraph]:
        def search(rows: Matrix) -> list[NeighborLists]:
            if self.metric == "auto" and given is None:
                scalers = learnt_scalers(rows, self.scale, team)
            else:
                scalers = [metric_scaler(rows, self.scale, self.metric)]
            k = max(self._degree(len(rows)), self.density_neighbors or 0)
            return [NeighborLists.of(rows, scaler, k, team) for scaler in scalers]

        def join(neighbors: Neighbors) -> Graph:
            return self._method.edges(first(neighbors, self._degree(len(rows))))

        rows = self._rows.values
        if given is None:
            rows, self._places, lists = self._method.search(rows, self._places, search, team)
            self._rows = TrainingRows(rows)
        else:
            lists = search(rows)
        return team.map(lambda each: each.joined(self._rows, given or join), lists)

    def _degree(self, n_rows: int) -> int:
        if self.n_neighbors != "auto":
            return int(self.n_neighbors)
        # Among few rows, twenty neighbours reach across the gaps between classes.
        return int(np.clip(round(0.75 * n_rows**0.5), 6, 20))

    def _prepare_members(self, team: Team) -> list[Member]:
        members, (density, sigma) = self._method.members(self._graphs, self._own_graph, team)
        self.density_, self.sigma_ = density[self._places], sigma[self._places]
        return members

    def _belief(self, counts: Vector, scores: Matrix) -> Vector | None:
        return self._method.belief(counts, scores, self._graphs[0])

    def _semilearn(self, X: Matrix, team: Team) -> Matrix:
        method, functions = self._method, self._ensemble.functions
        return weighted_sum(
            self._ensemble.weights, [method.semilearn(each, X, team) for each in functions]
        )
