"""The support vector classifier."""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier, only_if
from splkit._estimator.inputs import (
    LARGEST,
    as_features,
    as_weights,
    frame_names,
    name_column,
    take_rows,
)
from splkit._estimator.labels import as_labels, check_class_count, encode, require_two_classes
from splkit._estimator.messages import warn
from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Csr, Features, is_scipy_sparse
from splkit._estimator.stored import UNCHECKED, Below, Shape, Via, Within, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, Kernel
from splkit._machine import require_memory
from splkit._typing import Indexes, Labels, Mask, Matrix, Vector
from splkit.exceptions import ConvergenceWarning, NotFittedError
from splkit.geometry.distinct import Distinct, distinct_rows
from splkit.geometry.expansion import BY_NAME, KINDS, Expansion
from splkit.svm.calibration import fit_curves, probabilities
from splkit.svm.custom_kernel import as_precomputed, as_samples, evaluate, is_numeric
from splkit.svm.decisions import linear_weights, narrowest_wins, pair_expansion, vote
from splkit.svm.diagnosis import explain
from splkit.svm.footprint import footprint
from splkit.svm.gram import Gram
from splkit.svm.pairs import PairSolver, Problem, Solution
from splkit.svm.settings import (
    is_built_in,
    make_solver,
    resolve_class_weight,
    resolve_cost,
    solver_options,
)
from splkit.svm.support import VECTORS, Support, gather, spread

_DECISIONS_AT_ONCE = 2**19
_PAIRS = Shape(lambda it: it.n_classes * (it.n_classes - 1) // 2)
_BY_ROWS = Via(
    Annotated[int, Within(2, sys.maxsize), Shape("n_rows")],
    lambda shape, _: shape[0],
    lambda n_rows, svc: (n_rows, svc.n_features_in_),
)


@stored("SVC")
class SVC(Classifier):
    """A weighted kernel support vector machine, with the interface of scikit-learn's ``SVC``.

    For each pair of classes it minimises ``½|w|² + C Σ_i s_i max(0, 1 − y_i f(x_i))``, where
    ``s_i`` is the row's sample weight times its class weight.

    Parameters
    ----------
    C : float
        The cost of a margin violation. Smaller values give a smoother model; infinity allows none.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable
        A callable takes two collections of samples and returns their Gram matrix.
    degree : int
        The degree of the polynomial kernel ``(gamma x·z + coef0) ** degree``.
    gamma : {"scale", "auto"} or float
        "scale" is ``1 / (n_features * X.var())``, with rows counted by their sample weights.
        "auto" is ``1 / n_features``.
    coef0 : float
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool
        Whether the solver sets settled variables aside. It changes the time, not the optimum.
    probability : bool
        Whether to calibrate ``predict_proba``, by five-fold cross-validation.
    tol : float
        The largest KKT gap that counts as solved.
    cache_size : float
        The most megabytes to spend on kernel values.
    class_weight : dict, "balanced" or None
        A multiplier of ``C`` for each class. "balanced" gives each class the same total weight.
    verbose : bool
        Whether to print the solver's progress.
    max_iter : int
        The most solver steps for each pair of classes. With -1, the solver gives up, with a
        warning, only after ten million steps plus 5,000 for each row.
    decision_function_shape : {"ovr", "ovo"}
        Whether ``decision_function`` has a column for each class, or for each pair.
    break_ties : bool
        Whether tied votes go to the class with the largest margins, or to the first class.
    random_state : int, Generator, RandomState or None
        Draws the folds for ``probability``. None is a fixed seed.
    warm_start : bool
        Whether a refit on the same rows, with other weights or ``C``, starts from this solution.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_, class_weight_, n_support_ : ndarray of shape (n_classes,)
        The labels, their multipliers of ``C``, and their numbers of support vectors.
    support_ : ndarray of shape (n_support_vectors,)
        The training rows that are support vectors, grouped by class.
    support_vectors_ : array or sparse matrix of shape (n_support_vectors, n_features)
        Those rows. Empty for a precomputed kernel.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support_vectors)
        Their coefficients, in scikit-learn's layout.
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
        Each pair's constant term and number of solver steps.
    kkt_gap_, dual_objective_ : ndarray of shape (n_pairs,)
        Each pair's certificate: its KKT gap in float64, and the ``½ βᵀKβ − yᵀβ`` that it reached.
    gamma_ : float
        The value that ``gamma`` came to.
    fit_status_ : int
        0 if every gap is within ``tol``, otherwise 1.
    """

    shape_fit_: Annotated[tuple[int, ...], _BY_ROWS]
    class_weight_: Annotated[Vector, Shape("n_classes"), UNCHECKED]
    _has_weight: Annotated[Mask, Shape("n_classes")]
    support_: Annotated[Indexes, Shape("n_vectors"), Below("n_rows")]
    _support_costs: Annotated[Vector, Shape("n_vectors"), Within(0, np.inf)]
    n_support_: Annotated[Indexes, Shape("n_classes"), Below(lambda it: it.n_vectors + 1)]
    support_vectors_: Annotated[Any, VECTORS]
    dual_coef_: Annotated[Matrix, Shape(lambda it: it.n_classes - 1, "n_vectors")]
    intercept_: Annotated[Vector, _PAIRS]
    _kernel: Annotated[Kernel | None, BY_NAME]
    """None if the kernel's values come from the user."""
    _weights: Annotated[Matrix | None, Shape(*_PAIRS.sizes, "n_features")]
    """A dense linear model's weights, which predict in place of its support vectors."""
    _curves: Annotated[Matrix | None, Shape(*_PAIRS.sizes, 2, 2), Within(0, LARGEST)]
    n_iter_: Annotated[Indexes, _PAIRS]
    kkt_gap_: Annotated[Vector, _PAIRS, UNCHECKED]
    dual_objective_: Annotated[Vector, _PAIRS, UNCHECKED]
    fit_status_: Annotated[int, Within(0, 1)]

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SVC":
        """Fit to rows ``X`` and labels ``y``. A weight of ``k`` equals ``k`` copies of its row."""
        self._check_parameters()
        earlier = self._support() if self.warm_start and self.__sklearn_is_fitted__() else None
        with self._fitting() as team:
            samples, features = self._training_data(X)
            classes, codes = self._encode(y, features)
            weights = as_weights(sample_weight, len(features))
            self.class_weight_ = resolve_class_weight(self.class_weight, classes, codes, weights)
            class_C = resolve_cost(self.C) * self.class_weight_
            costs = weights * class_C[codes]
            self._has_weight = require_two_classes(classes, codes, costs) > 0

            distinct = self._merge(features, np.flatnonzero(costs), codes)
            index, mass = distinct.index, distinct.total(weights)
            sizes = np.bincount(codes[index], minlength=len(classes))
            problem = Problem(index, sizes, mass * class_C[codes[index]])
            solver = make_solver(self, features, index, mass, team)
            guess = gather(earlier, distinct, costs, len(classes)) if earlier else None
            solution = PairSolver(solver, problem).solve(guess)
            support = spread(solution.coefficients, problem, distinct, codes, costs)

            self.classes_, self.shape_fit_ = classes, features.shape
            self._keep_support(support, codes)
            self._keep_model(solution, solver.gram, samples, features)
            self._curves = None
            if self._calibrates:
                random = parameters.generator(self.random_state)
                self._curves = fit_curves(solver, problem, solution.coefficients, mass, random)
            self._report(
                f"{len(self.support_):,} support vectors after {self.n_iter_.sum():,} steps"
            )
            if self.fit_status_:
                message = explain(
                    solver, problem, solution, features, lambda at: name_column(X, at)
                )
                warn(ConvergenceWarning(message))
        return self

    def decision_function(self, X: Any) -> Matrix:
        """Return scores of ``X``: positive for ``classes_[1]`` if there are two classes.

        With more, there is a column for each class or each pair: see ``decision_function_shape``.
        """
        self._require_fitted()
        columns = self.intercept_ if self.decision_function_shape == "ovo" else self.classes_
        return self._in_parts(X, self._scores, len(columns))

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        winners = self._in_parts(X, self._quick_winners)
        return self.classes_[winners]

    @only_if(lambda self: self._calibrates, "probability=False")
    def predict_proba(self, X: Any) -> Matrix:
        """Return class probabilities. The likeliest class is always the one ``predict`` gives."""
        self._require_fitted()
        return self._in_parts(X, self._probabilities, len(self.classes_))

    @only_if(lambda self: self._calibrates, "probability=False")
    def predict_log_proba(self, X: Any) -> Matrix:
        """Return the logarithm of ``predict_proba(X)``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def coef_(self) -> Any:
        """The linear kernel's weight vector for each pair; sparse if the training rows were."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel.")
        self._require_fitted()
        vectors, weights = self.support_vectors_, self._weights
        if weights is None:
            weights = linear_weights(self.dual_coef_, vectors, self.n_support_)
        return type(vectors)(weights) if is_scipy_sparse(vectors) else weights.copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    # Fitting

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            parameters.choice("kernel", self.kernel, [*KINDS, "precomputed"])
        resolve_cost(self.C)
        solver_options(self)
        for name in ("break_ties", "warm_start"):
            parameters.flag(name, getattr(self, name))
        parameters.flag("probability", self._calibrates)
        parameters.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))

    @property
    def _calibrates(self) -> bool:
        # "deprecated" is the default that scikit-learn's get_params() hands over.
        return str(self.probability) != "deprecated" and self.probability

    def _training_data(self, X: Any) -> tuple[Any, Features]:
        """Return what support vectors are taken from, and what the solver reads."""
        if callable(self.kernel):
            samples = as_samples(X)
            if is_numeric(samples):
                self._remember_columns(as_features(X).shape[1], frame_names(X))
            return samples, evaluate(self.kernel, samples, samples)
        features = as_features(X) if is_built_in(self.kernel) else as_precomputed(X)
        self._remember_columns(features.shape[1], frame_names(X))
        return X.tocsr() if is_scipy_sparse(X) else features, features

    def _encode(self, y: Any, features: Features) -> tuple[Labels, Indexes]:
        classes, codes = encode(as_labels(y, len(features)))
        width = features.shape[1] if self.kernel == "linear" else 0
        check_class_count(len(classes), len(codes), footprint(len(classes), len(codes), 1, width))
        return classes, codes

    def _merge(self, features: Features, kept: Indexes, codes: Indexes) -> Distinct:
        if is_built_in(self.kernel):
            return distinct_rows(features, kept, codes)
        return Distinct(kept[np.argsort(codes[kept], kind="stable")], np.arange(len(kept)))

    @property
    def _sign(self) -> float:
        """Pairs are positive for their first class; but a lone pair, by custom, for its second."""
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _support(self) -> Support:
        return Support(
            self.support_, self._sign * self.dual_coef_, self._support_costs, self.shape_fit_[0]
        )

    def _keep_support(self, support: Support, codes: Indexes) -> None:
        self.support_, coefficients, self._support_costs, _ = support
        self.dual_coef_ = self._sign * coefficients
        self.n_support_ = np.bincount(codes[support.rows], minlength=len(self.classes_))

    def _keep_model(self, solution: Solution, gram: Gram, samples: Any, features: Features) -> None:
        intercepts, self.n_iter_ = self._sign * solution.intercepts, solution.steps
        self.kkt_gap_, self.dual_objective_ = solution.gaps, solution.objectives
        self._kernel = gram.kernel if is_built_in(self.kernel) else None
        if self._kernel:
            self.gamma_ = gram.kernel.gamma
        self.fit_status_ = int(solution.gaps.max() > self.tol)

        centres: Any
        if self.kernel == "precomputed":
            self.support_vectors_, centres = np.empty((0, 0)), self.support_
        else:
            self.support_vectors_ = centres = take_rows(samples, self.support_)
            if callable(self.kernel):
                centres = np.arange(len(self.support_))
            elif samples is not features:
                centres = features[self.support_]

        model = self.n_support_, self.dual_coef_[None], intercepts[None], gram.origin
        self._expansion = pair_expansion(gram.kernel, centres, *model)
        self.intercept_ = self._expansion.intercept
        self._weights = self._expansion.centres if self._expansion.coefficients is None else None

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_parameters()
        kernel, (n_rows, width), centres = self._kernel, self.shape_fit_, self.support_vectors_
        require(self._has_weight.sum() >= 2, "has_weight", "be true of two classes")
        require(self.n_support_.sum() == len(self.support_), "n_support", "count the support")
        require(self._curves is not None or not self._calibrates, "probability", "have its curves")
        shape = (len(self.support_), width) if kernel else (0, 0)
        require(centres.shape == shape, "support_vectors", f"have shape {shape}")
        if kernel is None:
            require(n_rows == width, "shape_fit", "be square if the kernel is precomputed")
            centres = self.support_
        else:
            self.gamma_ = kernel.gamma
        if is_scipy_sparse(centres):
            # Narrow rows were held densely in the fit, and the layout decides the last bit.
            centres = as_features(centres) if shape[0] else Csr.from_scipy(centres)
        if self._weights is None:
            model = self.n_support_, self.dual_coef_[None], self.intercept_[None], None
            self._expansion = pair_expansion(kernel or Kernel(LINEAR), centres, *model)
        else:
            require(kernel and kernel.kind == LINEAR, "weights", "belong to a linear kernel")
            self._expansion = Expansion(Kernel(LINEAR), self._weights, None, self.intercept_)

    # Predicting

    def _in_parts(self, X: Any, task: Callable[[Features, Team], Any], n_outputs: int = 1) -> Any:
        """Work through ``X`` in parts: with many classes, the pairs' decisions are large."""
        self._require_fitted()
        tabulated = len(self._expansion.centres.shape) == 1
        if callable(self.kernel) != (tabulated and self.support_vectors_.shape != (0, 0)):
            raise NotFittedError("kernel has changed since the fit. Call fit again.")
        if callable(self.kernel):
            samples = as_samples(X)
            if is_numeric(samples):
                self._new_features(X)
            features: Features = evaluate(self.kernel, samples, self.support_vectors_)
        else:
            features = self._new_features(X)
        # The parts' results are held twice while they are joined.
        require_memory(
            16 * len(features) * n_outputs,
            f"The result has {n_outputs:,} columns for {len(features):,} rows. Pass fewer at once.",
        )
        parts = batches(len(features), len(self.intercept_), _DECISIONS_AT_ONCE)
        with self._team() as team:
            if len(parts) == 1:
                return task(features, team)
            return np.concatenate([task(features[part], team) for part in parts])

    def _scores(self, X: Features, team: Team) -> Matrix:
        decisions = self._expansion(X, team)
        if len(self.classes_) == 2:
            return decisions[:, 0]
        if self.decision_function_shape == "ovo":
            return decisions
        return vote(decisions, len(self.classes_))

    def _winners(self, decisions: Matrix) -> Indexes:
        if len(self.classes_) == 2:
            return (decisions[:, 0] > 0).astype(np.int64)
        return vote(decisions, len(self.classes_), bool(self.break_ties)).argmax(axis=1)

    def _quick_winners(self, X: Features, team: Team) -> Indexes:
        """Return the exact winners, using float64 only on rows that float32 leaves in doubt."""
        decisions, errors = self._expansion.estimate(X, team)
        if errors is None:
            return self._winners(decisions)
        wins = narrowest_wins(decisions if self._sign > 0 else -decisions, len(self.classes_))
        winners = wins.argmax(axis=1)
        if len(doubtful := np.flatnonzero(~(wins[np.arange(len(wins)), winners] > errors))):
            winners[doubtful] = self._winners(self._expansion(X[doubtful], team))
        return winners

    def _probabilities(self, X: Features, team: Team) -> Matrix:
        if self._curves is None:
            raise NotFittedError("predict_proba needs a fit with probability=True. Call fit again.")
        decisions = self._expansion(X, team)
        winners = self._winners(decisions)
        return probabilities(self._sign * decisions, self._curves, winners, self._has_weight)
