"""Laplacian regularised least squares."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.stored import Within, stored
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Vector
from splkit.data.scaling import METRICS, metric_scaler
from splkit.geometry.density import spacing
from splkit.graph.neighbors import NeighborLists, binary_graph
from splkit.graph.penalties import stretching
from splkit.members.base import Member
from splkit.members.kernel import KernelMember
from splkit.semi_supervised import limits
from splkit.semi_supervised.base import ManifoldClassifier
from splkit.semi_supervised.distances import resembles_text
from splkit.semi_supervised.fitted import is_auto

_SPANNED_CENTRES = 6


@stored("LapRLSClassifier")
class LapRLSClassifier(ManifoldClassifier):
    """Laplacian regularised least squares: the classic way to learn from unlabelled rows too.

    It is kernel ridge regression with a second penalty, on how much the scores differ between
    neighbouring rows [1]_. With the Gaussian kernel matrix ``K`` of all the rows, it minimises
    ``|SKa − Y|² + γ_A aᵀKa + γ_I aᵀKLKa``. ``S`` selects the labelled rows, ``Y`` holds their
    targets, and ``L`` is the normalised Laplacian of the unweighted nearest-neighbour graph.

    Parameters
    ----------
    sigma : "auto" or float, default "auto"
        The kernel width, in the units of the scaled rows. "auto" takes it from their spacing.
    gamma_ambient : float, default 1e-4
        ``γ_A``: the weight of the ridge penalty.
    gamma_intrinsic : float, default 0.01
        ``γ_I``: the weight of the penalty on roughness along the graph.
    n_neighbors : int, default 6
        How many neighbours each row is joined to.
    metric : {"auto", "euclidean", "cosine"}, default "auto"
        The distance between rows. "auto" is "cosine" for rows that resemble word counts: mostly
        zeros, with many columns that matter. Otherwise it is "euclidean".
    scale : "auto" or bool, default "auto"
        Whether to divide each column by its standard deviation. "auto" does so if the columns'
        ranges differ widely, except for such rows under the cosine.
    class_prior : dict, Series, array of shape (n_classes,) or None, default None
        Each class's share of all the rows. None leaves the scores as they are.
    unlabeled : object, default -1
        The label that marks an unlabelled row, besides None and NaN. If -1 is a class, pass None.
    out_of_sample : {"unlearn", "relearn"}, default "unlearn"
        Whether to label new rows with the fitted function, or by fitting again with them.
    solver : {"auto", "dense", "sparse"}, default "auto"
        "sparse" keeps every row in the graph, but centres kernels on at most 1,000 of them.
        "auto" is "dense" for up to 1,000 distinct rows.
    verbose : bool, default False
        Whether to print a fit's progress.
    n_jobs : int or None, default None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in sorted order.
    transduction_ : ndarray of shape (n_rows,)
        Each training row's predicted class, which may differ from its given label.
    label_distributions_ : ndarray of shape (n_rows, n_classes)
        Each training row's class probabilities.
    sigma_ : float
        The kernel width that was used.
    class_prior_, mislabel_proba_, suggested_labels_, noise_rate_, unreached_
        As for ``MKDPDClassifier``.
    column_types_, n_features_in_, feature_names_in_
        As for ``MKDPDClassifier``.

    See Also
    --------
    MKDPDClassifier : Adapts the kernel width to each row, and is usually more accurate.

    References
    ----------
    .. [1] Belkin, Niyogi and Sindhwani, "Manifold Regularization: A Geometric Framework for
       Learning from Labeled and Unlabeled Examples", JMLR 7, 2399-2434, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from splkit import LapRLSClassifier
    >>> X, truth = make_moons(300, noise=0.05, random_state=0)
    >>> y = np.where(np.arange(300) < 10, truth, -1)  # Only ten rows keep their labels.
    >>> model = LapRLSClassifier().fit(X, y)
    >>> float(np.mean(model.transduction_ == truth))
    1.0
    >>> model.predict([[0, 1], [1, -0.5]])
    array([0, 1])
    """

    _WAYS_OUT_OF_SAMPLE = ("unlearn", "relearn")
    _DENSE_MATRICES = 3

    sigma_: Annotated[float, Within(0, np.inf)]

    def __init__(
        self,
        *,
        sigma: str | float = "auto",
        gamma_ambient: float = 1e-4,
        gamma_intrinsic: float = 0.01,
        n_neighbors: int = 6,
        metric: str = "auto",
        scale: bool | str = "auto",
        class_prior: Any = None,
        unlabeled: Any = -1,
        out_of_sample: str = "unlearn",
        solver: str = "auto",
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.gamma_ambient = gamma_ambient
        self.gamma_intrinsic = gamma_intrinsic
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scale = scale
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.out_of_sample = out_of_sample
        self.solver = solver
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.integer("n_neighbors", self.n_neighbors, 1)
        if not is_auto(self.sigma):
            parameters.number("sigma", self.sigma, 1e-150, 1e150)
        parameters.choice("metric", self.metric, METRICS)

    def _find_neighbors(self, team: Team) -> list[NeighborLists]:
        rows, indicators = self._rows.values, self._transformer.indicators
        scale, metric = self.scale, self.metric
        if metric != "euclidean" and indicators is None and resembles_text(rows):
            # Distances would reflect the documents' lengths, and scaling would favour rare words.
            scale, metric = not is_auto(scale) and scale, "cosine"
        scaler = metric_scaler(rows, scale, metric, indicators)
        return [NeighborLists.of(rows, scaler, self.n_neighbors, team)]

    def _edge_rule(self, lists: NeighborLists) -> Callable[[Neighbors], Graph]:
        return binary_graph

    def _prepare_members(self, team: Team) -> tuple[list[Member], Vector]:
        graph, points = self._graphs[0], self._graphs[0].points
        if is_auto(self.sigma):
            self.sigma_ = spacing(points[: limits.MOST_CENTRES], _SPANNED_CENTRES, team)
        else:
            self.sigma_ = float(self.sigma)
        n_centres = limits.count_centres(self.solver, len(points))
        centred = n_centres / len(points)
        roughness = stretching(graph.edges, graph.mass, self.gamma_intrinsic, 0.0, centred)
        widths = np.full(len(points), self.sigma_)
        member = KernelMember(graph, widths, n_centres, roughness, team, native=self.gamma_ambient)
        return [member], np.ones(1)
