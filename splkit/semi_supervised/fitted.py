"""What a fitted LapRLS or MKDPD holds, and what a model file must satisfy to be one."""

from typing import Annotated, Any, ClassVar

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import LARGEST
from splkit._estimator.labels import UNLABELLED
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
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.labels import as_prior
from splkit.ensemble.calibration import Calibration
from splkit.ensemble.support import Support
from splkit.ensemble.weights import Ensemble
from splkit.geometry.distinct import distinct_rows
from splkit.graph.neighbors import NeighborGraph, ScaledRows, StoredGraph, TrainingRows
from splkit.members.base import Member
from splkit.semi_supervised import limits

FREE_PARAMETERS = {"class_prior", "unlabeled", "out_of_sample", "regularizer", "verbose", "n_jobs"}
"""Those that may change between a fit and ``relabel``."""
_MOST_GRAPHS = 8  # A limit on files, because each graph may cost a copy of the rows.


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class FittedManifold(TableClassifier):
    """The parameters and the stored state that both learners have."""

    _WAYS_OUT_OF_SAMPLE: ClassVar[tuple[str, ...]]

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
    _emptiness: Annotated[Vector | None, Shape("n_rows"), SHARE]
    """How empty each training row is, or None if none is or a graph was given."""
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

    @property
    def _own_graph(self) -> bool:
        return self._affinities is not None

    def _given_prior(self) -> Vector | None:
        return None if self.class_prior is None else as_prior(self.class_prior, self.classes_)

    def _check_parameters(self) -> None:
        parameters.choice("out_of_sample", self.out_of_sample, self._WAYS_OUT_OF_SAMPLE)
        parameters.choice("solver", self.solver, limits.SOLVERS)
        if not is_auto(self.scale):
            parameters.flag("scale", self.scale)
        parameters.number("gamma_ambient", self.gamma_ambient, 1e-30, 1e30)
        parameters.number("gamma_intrinsic", self.gamma_intrinsic, 0, 1e30)

    def _settings(self) -> dict[str, str]:
        """Return the parameters that the graphs and the members depend on, as text."""
        params = self.get_params(deep=False)
        shaping = {name: params[name] for name in params.keys() - FREE_PARAMETERS}
        return {name: "own" if callable(each) else repr(each) for name, each in shaping.items()}

    def _require_same_settings(self) -> None:
        self._require_fitted()
        if changed := sorted(dict(self._settings().items() - self._fitted_settings.items())):
            raise ValueError(f"{' and '.join(changed)} changed since the fit. Call fit again.")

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
        self._fitted_settings = self._settings()
        self._graphs: list[NeighborGraph] = []
        self._members: tuple[list[Member], Vector] | None = None
