"""The classifier whose kernel widths follow the density of the data."""

from collections.abc import Callable, Collection
from typing import Annotated, Any

from splkit._estimator import parameters
from splkit._estimator.sparse import Features, joined
from splkit._estimator.stored import UNCHECKED, Shape, stored
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.data.scaling import METRICS, metric_scaler
from splkit.ensemble.weights import weighted_sum
from splkit.geometry.density import RULES
from splkit.graph.neighbors import NeighborLists, TrainingRows, first, gaussian_graph
from splkit.members.base import Function, Member
from splkit.members.graph import GraphFunction
from splkit.self_paced import regularizers
from splkit.semi_supervised.base import ManifoldClassifier
from splkit.semi_supervised.default_method import DefaultMethod
from splkit.semi_supervised.distances import graph_scalers
from splkit.semi_supervised.fitted import is_auto
from splkit.semi_supervised.paper_method import PaperMethod
from splkit.semi_supervised.semilearning import join_batch, settle_batch
from splkit.semi_supervised.widths import WidthRule

_SMOOTHING = 0.03
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS, _ROWS_PER_NEIGHBOR = 5, 20, 8
_WIDTHS = {"bending": 0.2, "stretching": 3.0}
_UNUSED = {
    "bending": ("gamma_ambient", "gamma_intrinsic"),
    "stretching": ("smoothing", "regularizer"),
}


@stored("MKDPDClassifier")
class MKDPDClassifier(ManifoldClassifier):
    """Learn from a few labels and many unlabelled rows, and label new rows too.

    The rows are joined into a nearest-neighbour graph, and the labels spread along it. Each row
    carries a Gaussian kernel whose width is inversely proportional to the density around it [1]_.

    By default the Gaussians are narrow. They weigh the graph's edges, and carry its scores to new
    rows. Three more models join the graph in an ensemble: class means, a kernel that learns which
    columns matter, and wide Gaussians. Their held-out predictions decide how much each one counts
    and which labels look wrong. They are then fitted again, with less weight on those labels.
    ``MKDPDClassifier.paper()`` gives the published method instead.

    Parameters
    ----------
    out_of_sample : {"unlearn", "semilearn", "relearn"}, default "unlearn"
        How to label new rows. "unlearn" applies the fitted function to each row. "semilearn" adds
        the batch to the graph, and keeps the training rows' scores fixed. "relearn" fits again,
        with the batch as unlabelled rows. None of the three changes the fitted model.
    class_prior : dict, Series, array of shape (n_classes,) or None, default None
        Each class's share of all the rows. None estimates it. A dict or Series may name a class
        that has no label yet, which then gets the rows that the labels explain least.
    metric : {"auto", "euclidean", "cosine"}, default "auto"
        The distance between rows. "auto" limits the effect of outliers, and measures along the
        rows' principal axes.
    scale : "auto" or bool, default "auto"
        Whether to divide each column by its standard deviation. "auto" does so if the columns'
        ranges differ widely.
    n_neighbors : "auto" or int, default "auto"
        How many neighbours each row is joined to. "auto" is an eighth of the rows, from 5 to 20.
    density : {"distance", "count"} or callable, default "distance"
        A rule of ``splkit.geometry.knn_density``, or a function that gives a positive value for
        each row. The function gets the distinct training rows, in an arbitrary order.
    density_neighbors : int or None, default None
        How many neighbours the density is estimated from. None means ``n_neighbors``.
    width : "auto" or float, default "auto"
        The kernel width at typical density, as a multiple of the typical distance to the last of
        those neighbours. "auto" is 0.2, or 3 under the stretching penalty.
    penalty : {"bending", "stretching"}, default "bending"
        How roughness along the graph is penalised. "bending" uses the squared Laplacian of a
        Gaussian-weighted graph. "stretching" is the paper's ``γ_A aᵀ(KᵀK + I)a + γ_I fᵀLf``, with
        the normalised Laplacian of an unweighted graph, and fits no other models. Setting a
        parameter of the other penalty is an error.
    smoothing : "auto" or float, default "auto"
        The weight of the bending penalty. "auto" is 0.03.
    regularizer : str, Regularizer or None, default "mixture"
        Under the bending penalty, the rule that turns a label's chance of being wrong into its
        weight. It takes ``ESPLClassifier``'s values. None leaves the weights as given.
    gamma_ambient : float, default 1e-4
        ``γ_A`` in the stretching penalty: the weight of the function's size.
    gamma_intrinsic : float, default 0.01
        ``γ_I`` in the stretching penalty: the weight of its roughness along the graph.
    solver : {"auto", "dense", "sparse"}, default "auto"
        Whether to form n × n matrices. "auto" does so only under the stretching penalty, for up
        to 1,000 distinct rows.
    unlabeled : object, default -1
        The label that marks an unlabelled row, besides None and NaN. If -1 is a class, pass None.
    verbose : bool, default False
        Whether to print a fit's progress.
    n_jobs : int or None, default None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in sorted order.
    class_prior_ : ndarray of shape (n_classes,)
        The share of the training rows that the model expects each class to have.
    transduction_ : ndarray of shape (n_rows,)
        Each training row's label if it has one, and otherwise its predicted class. Under the
        stretching penalty it is always the predicted class.
    label_distributions_ : ndarray of shape (n_rows, n_classes)
        The probabilities of each training row's true class. They may disagree with a given label.
    mislabel_proba_ : ndarray of shape (n_rows,)
        The probability that each row's label is wrong. It is 0 where there is no label.
    suggested_labels_ : ndarray of shape (n_rows,)
        Each row's likeliest class other than its label.
    noise_rate_ : float
        The expected share of labels that are wrong at random, whatever their rows look like.
    unreached_ : ndarray of bool, of shape (n_rows,)
        Whether each row lies in a part of the graph that has no label.
    density_, sigma_ : ndarray of shape (n_rows,)
        Each row's relative density and kernel width, in the units of the scaled rows.
    column_types_ : dict
        How each column was read.
    n_features_in_ : int
        The number of columns in ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. It is set only if they are all strings.

    See Also
    --------
    LapRLSClassifier : The classic method, with one kernel width for all rows.
    ESPLClassifier : For data in which most rows have a label, and some labels are wrong.

    References
    ----------
    .. [1] Niu, Ma and Liu, "A Multikernel-Like Learning Algorithm Based on Data
       Probability Distribution", Mathematical Problems in Engineering, 2016, 5927306.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from splkit import MKDPDClassifier
    >>> X, truth = make_moons(300, noise=0.05, random_state=0)
    >>> y = np.where(np.arange(300) < 10, truth, -1)  # Only ten rows keep their labels.
    >>> model = MKDPDClassifier().fit(X, y)
    >>> float(np.mean(model.transduction_ == truth))
    1.0
    >>> model.predict([[0, 1], [1, -0.5]])
    array([0, 1])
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
        regularizer: Any = "mixture",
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
        self.regularizer = regularizer
        self.gamma_ambient = gamma_ambient
        self.gamma_intrinsic = gamma_intrinsic
        self.solver = solver
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **params: Any) -> "MKDPDClassifier":
        """Return an unfitted model with the settings of the published method.

        Parameters
        ----------
        **params
            Parameters to set differently.

        Returns
        -------
        MKDPDClassifier

        Examples
        --------
        >>> from splkit import MKDPDClassifier
        >>> model = MKDPDClassifier.paper(n_neighbors=10)
        >>> model.penalty, model.density, model.n_neighbors
        ('stretching', 'count', 10)
        """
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
        self._regularizer()

    def _refuse_unused(self, names: Collection[str]) -> None:
        defaults = MKDPDClassifier()
        for name in _UNUSED[self.penalty]:
            # The stretching penalty paces no labels, so regularizer=None is true of it.
            if name in names and getattr(self, name) not in (getattr(defaults, name), None):
                raise ValueError(
                    f"{name} has no effect under penalty={self.penalty!r}. Leave it at its default."
                )

    @property
    def _method(self) -> PaperMethod | DefaultMethod:
        rule = WidthRule(self.density, self.density_neighbors)
        width = _WIDTHS[self.penalty] if is_auto(self.width) else float(self.width)
        if self._is_classic:
            return PaperMethod(rule, width, self.solver, self.gamma_ambient, self.gamma_intrinsic)
        smoothing = _SMOOTHING if is_auto(self.smoothing) else float(self.smoothing)
        indicators = self._transformer.indicators
        categorical = 0.0 if indicators is None else float(indicators.mean())
        return DefaultMethod(rule, width, self.solver, smoothing, categorical)

    @property
    def _is_classic(self) -> bool:
        return self.penalty == "stretching"

    def _n_edges(self, n_rows: int) -> int:
        if not is_auto(self.n_neighbors):
            return int(self.n_neighbors)
        # Among few rows, a long list of neighbours reaches across the gaps between the classes.
        return min(max(round(n_rows / _ROWS_PER_NEIGHBOR), _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)

    def _regularizer(self) -> Any:
        is_paced = self.regularizer is not None and not self._is_classic
        return regularizers.resolve(self.regularizer) if is_paced else None

    def _find_neighbors(self, team: Team) -> list[NeighborLists]:
        indicators = self._transformer.indicators

        def search(rows: Features) -> list[NeighborLists]:
            if self.metric == "auto" and not self._own_graph:
                scalers = graph_scalers(rows, self.scale, indicators, team)
            else:
                scalers = [metric_scaler(rows, self.scale, self.metric, indicators)]
            k = max(self._n_edges(len(rows)), self.density_neighbors or 0)
            return [NeighborLists.of(rows, scaler, k, team) for scaler in scalers]

        if self._own_graph:
            return search(self._rows.values)
        rows, self._places, lists = self._method.search(
            self._rows.values, self._places, search, team
        )
        self._rows = TrainingRows(rows)
        return lists

    def _edge_rule(self, lists: NeighborLists) -> Callable[[Neighbors], Graph]:
        method, k = self._method, self._n_edges(len(self._rows.values))
        sigma = method.rule.widths(self._rows.values, lists.neighbors, method.width).sigma
        return lambda found: method.edges(first(found, k), sigma[lists.search.order])

    def _prepare_members(self, team: Team) -> tuple[list[Member], Vector]:
        members, trust, widths = self._method.members(self._graphs, self._own_graph, team)
        self.density_, self.sigma_ = (each[self._places] for each in widths)
        return members, trust

    def _semilearn(self, X: Features, team: Team) -> Matrix:
        """Estimate the widths again with the new rows, and keep the training rows' scores."""
        method = self._method

        def semilearn(function: Function) -> Matrix:
            scores = function(X, team)
            if not isinstance(function, GraphFunction):
                return scores
            graph = function.graph
            neighbors = join_batch(graph, graph.scaler.points(X, team), team)
            # Only a user's density function reads the rows themselves.
            rows = joined(graph.rows, X) if callable(self.density) else X
            sigma = method.rule.widths(rows, neighbors, method.width).sigma
            edges = gaussian_graph(first(neighbors, self._n_edges(len(graph.rows))), sigma)
            return settle_batch(edges, function.scores, scores, team)

        return weighted_sum(self._ensemble.weights, map(semilearn, self._ensemble.functions))
