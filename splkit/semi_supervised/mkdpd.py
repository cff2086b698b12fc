"""The classifier whose kernel widths follow the density of the data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from splkit._estimator import parameters
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.clumps import find_clumps
from splkit.data.scaling import METRICS, Lens, learnt_lenses, plain_lens, whitening
from splkit.ensemble.calibration import crowding
from splkit.geometry.density import RULES, as_positive, estimate_density, radii, widths_from
from splkit.graph.neighbors import (
    Image,
    Manifold,
    binary_graph,
    first,
    gaussian_graph,
    spacing,
    typical_radius,
)
from splkit.graph.penalties import Bending, stretching
from splkit.members.base import KernelScorer
from splkit.members.broad import AdditiveSpace, BroadSpace
from splkit.members.graph import GraphSpace
from splkit.members.kernel import KernelSpace
from splkit.semi_supervised import limits
from splkit.semi_supervised.base import ManifoldClassifier, is_auto
from splkit.semi_supervised.semilearning import join_batch, settle_batch
from splkit.semi_supervised.survey import Member, Space, Survey


class _Shape(NamedTuple):
    width: float
    ridge: float
    smoothing: float


_NARROW, _WIDE = _Shape(0.7, 1e-8, 0.03), _Shape(3.0, 1e-3, 0.3)
_WIDEST_NARROW = 1.5
_SPANNED_CENTRES = 3
_MOST_MERGES, _KEPT_UNBENT = 4, 0.8
_PSEUDO_LABELS = 3.0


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

    # Without the labels

    def _survey_nodes(
        self, rows: Matrix, nodes: Indexes, graph: Graph | None, team: Team
    ) -> Survey:
        def look(rows: Matrix) -> list[Image]:
            if self.metric == "auto" and graph is None:
                lenses = learnt_lenses(rows, self.scale, team)
            else:
                lenses = [plain_lens(rows, self.scale, self.metric)]
            k = max(self._degree(len(rows)), self.density_neighbors or 0)
            return [Image.of(rows, lens, k, team) for lens in lenses]

        def join(neighbors: Neighbors) -> Graph:
            weigh = gaussian_graph if self.penalty == "bending" else binary_graph
            return weigh(first(neighbors, self._degree(len(rows))))

        images = look(rows)
        for _ in range(_MOST_MERGES if self.penalty == "bending" and graph is None else 0):
            if (clumps := find_clumps(images, team)) is None:
                break
            kept = np.unique(clumps, return_index=True)[1]
            rows, nodes = rows[kept], clumps[nodes]
            # Many near-duplicates will have bent the lenses too.
            bent = len(kept) < _KEPT_UNBENT * len(clumps)
            images = look(rows) if bent else [image.among(kept, team) for image in images]
        manifolds = team.map(lambda image: image.joined(join if graph is None else graph), images)
        return Survey(rows, nodes, manifolds, graph is not None)

    def _degree(self, n_rows: int) -> int:
        if self.n_neighbors != "auto":
            return int(self.n_neighbors)
        # Among few rows, twenty neighbours reach across the gaps between classes.
        return int(np.clip(round(0.75 * n_rows**0.5), 6, 20))

    def _members(self, team: Team) -> list[Member]:
        survey, shape = self._survey, self._shape()
        manifolds = survey.manifolds
        densities = [self._density(survey.rows, manifold.neighbors) for manifold in manifolds]
        widths = [
            widths_from(density, shape.width * self._radius(manifold, shape, team))
            for manifold, density in zip(manifolds, densities, strict=True)
        ]
        self.density_, self.sigma_ = densities[0][survey.nodes], widths[0][survey.nodes]
        members = team.map(
            lambda view: Member(view, self._space(manifolds[view], widths[view], shape, team)),
            range(len(manifolds)),
        )
        # A user's graph may know what the features do not, and only narrow Gaussians follow it.
        if self.width == "auto" and self.penalty == "bending" and not survey.own_graph:
            view = len(manifolds) - 1
            points = manifolds[view].points
            is_table = self.metric == "auto" and manifolds[view].lens.projection is None
            lens = whitening(points) if is_table else Lens()
            members.append(Member(view, BroadSpace(points, lens, densities[view], team)))
            if is_table:
                members.append(Member(view, AdditiveSpace(points)))
        return members

    def _shape(self) -> _Shape:
        shape = _NARROW if self.penalty == "bending" else _WIDE
        if self.width != "auto":
            width = float(self.width)
            shape = (_NARROW if width <= _WIDEST_NARROW else _WIDE)._replace(width=width)
        if self.smoothing != "auto":
            shape = shape._replace(smoothing=float(self.smoothing))
        return shape

    def _density(self, rows: Matrix, neighbors: Neighbors) -> Vector:
        if not callable(self.density):
            return estimate_density(self._for_density(neighbors), self.density)
        density = as_positive(self.density(rows.copy()), "density(X)")
        if len(density) != len(rows):
            raise ValueError(f"density(X) gave {len(density)} values for {len(rows)} rows.")
        return density / np.median(density)

    def _for_density(self, neighbors: Neighbors) -> Neighbors:
        return first(neighbors, self.density_neighbors) if self.density_neighbors else neighbors

    def _count_centres(self, shape: _Shape) -> int:
        """Return how many rows get a Gaussian. Narrow ones need none in their sparse limit."""
        n_rows = len(self._survey.rows)
        solver = "sparse" if self.solver == "auto" and self._survey.own_graph else self.solver
        narrow = self.penalty == "bending" and shape.width <= _WIDEST_NARROW
        if narrow and not limits.is_dense(solver, n_rows):
            return 0
        return limits.count_centres(self.solver, n_rows)

    def _radius(self, manifold: Manifold, shape: _Shape, team: Team) -> float:
        radius = typical_radius(self._for_density(manifold.neighbors))
        if 0 < (n_centres := self._count_centres(shape)) < len(manifold.points):
            return max(radius, spacing(manifold.points[:n_centres], _SPANNED_CENTRES, team))
        return radius

    def _space(self, manifold: Manifold, widths: Vector, shape: _Shape, team: Team) -> Space:
        graph, mass, n_centres = manifold.graph, manifold.mass, self._count_centres(shape)
        basis = manifold.points, widths, n_centres
        if self.penalty == "stretching":
            sampled = n_centres < len(widths)
            roughness = stretching(graph, mass, self.gamma_intrinsic, self.gamma_ambient, sampled)
            return KernelSpace(
                *basis, manifold.on_points(roughness), team, ridge=self.gamma_ambient
            )
        bending = Bending.on(graph, mass)
        if not n_centres:
            return GraphSpace(bending, manifold.places, shape.smoothing)
        return KernelSpace(
            *basis,
            manifold.on_points(bending),
            team,
            ridge=shape.ridge,
            mass=mass[manifold.places],
            smoothing=shape.smoothing,
        )

    # With the labels

    def _belief(self, counts: Vector, scores: Matrix) -> Vector | None:
        if self.penalty == "stretching":
            return None
        if np.ptp(counts) > 1:
            return counts + _PSEUDO_LABELS
        # Counts this even come from a quota, and are no evidence of the classes' sizes.
        spacings = radii(self._survey.manifolds[0].neighbors)
        return _PSEUDO_LABELS * crowding(scores.argmax(axis=1), len(counts), spacings)

    def _semilearn(self, X: Matrix, team: Team) -> Matrix:
        survey, committee = self._survey, self._committee
        batches = [join_batch(manifold, X, team) for manifold in survey.manifolds]
        if self.penalty == "bending":
            opinions = committee.opinions(X, survey.manifolds, team)
            # Each manifold's first member is the one that follows its graph.
            for view, batch in enumerate(batches):
                known = committee.scorers[view].scores
                opinions[view] = settle_batch(batch, known, opinions[view], team)
            return committee.mean(opinions)

        rows, scorers = np.vstack([survey.rows, X]), []
        for view, scorer in zip(committee.views, committee.scorers, strict=True):
            before = self._density(survey.rows, survey.manifolds[view].neighbors)
            after = self._density(rows, batches[view])[: len(before)]
            scorers.append(cast(KernelScorer, scorer).widened(before / after))
        return replace(committee, scorers=scorers).extend(X, survey.manifolds, team)
