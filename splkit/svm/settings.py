"""Turn an SVC's parameters into a solver and a cost per row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import HEAVIEST
from splkit._estimator.messages import brief
from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, POLY, Kernel
from splkit._typing import Indexes, Labels, Vector
from splkit.geometry.distinct import moments
from splkit.geometry.expansion import HIGHEST_DEGREE, KINDS
from splkit.svm.gram import Gram
from splkit.svm.solver import Solver

_HARD_MARGIN = 1e100


def resolve_cost(C: Any) -> float:
    """Return ``C``, which may be infinite, as a number that weights can safely multiply."""
    infinite = isinstance(C, float | np.floating) and np.isposinf(C)
    return _HARD_MARGIN if infinite else min(parameters.positive("C", C), _HARD_MARGIN)


def is_built_in(kernel: Any) -> bool:
    """Say whether the engine computes a kernel itself, from the features."""
    return isinstance(kernel, str) and kernel in KINDS


def make_solver(svc: Any, X: Features, index: Indexes, weights: Vector, team: Team) -> Solver:
    """Return the solver that an SVC's parameters mean for the weighted rows ``X[index]``."""
    kernel = None
    if is_built_in(svc.kernel):
        kernel = resolve_kernel(svc.kernel, svc.gamma, svc.coef0, svc.degree, X, index, weights)
    return Solver(Gram(X, index, kernel), team, **solver_options(svc))


def solver_options(svc: Any) -> dict[str, Any]:
    """Check the parameters of an SVC that steer its solver."""
    return {
        "tol": parameters.positive("tol", svc.tol),
        "max_iter": parameters.integer("max_iter", svc.max_iter, -1),
        "cache_size": parameters.positive("cache_size", svc.cache_size),
        "shrinking": parameters.flag("shrinking", svc.shrinking),
        "report": parameters.reporter(svc.verbose),
    }


def resolve_kernel(
    name: str, gamma: Any, coef0: Any, degree: Any, X: Features, index: Indexes, weights: Vector
) -> Kernel:
    """Return the kernel that the parameters mean for the weighted rows ``X[index]``."""
    kind, degree = KINDS[name], parameters.integer("degree", degree, 0, HIGHEST_DEGREE)
    if not isinstance(gamma, str):
        gamma = parameters.number("gamma", gamma, 0)
    elif parameters.choice("gamma", gamma, ("scale", "auto")) == "auto" or kind == LINEAR:
        gamma = 1 / X.shape[1]
    else:
        gamma = scale_gamma(X, index, weights)
    return Kernel(
        kind,
        1.0 if kind == LINEAR else gamma,
        parameters.number("coef0", coef0),
        degree if kind == POLY else 1,
    )


def scale_gamma(X: Features, index: Indexes, weights: Vector) -> float:
    """Return ``1 / (n_features * X.var())``, with each row counted by its weight."""
    mean, variance = moments(X, index, weights)
    spread = float(variance.sum() + ((mean - mean.sum() / len(mean)) ** 2).sum())
    return 1 / spread if spread > 1e-300 else 1.0


def resolve_class_weight(
    class_weight: Any, classes: Labels, codes: Indexes, weights: Vector
) -> Vector:
    """Return each class's multiplier of ``C``."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.zeros(len(classes)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be a dict, 'balanced' or None; got {brief(class_weight)}."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold of cross-validation may lack a class. With a class left over too, it is a misspelling.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {brief(unknown)}, which are not among the classes {brief(labels)}."
        )
    return np.array(
        [
            parameters.number(f"class_weight[{label!r}]", class_weight.get(label, 1), 0, HEAVIEST)
            for label in labels
        ]
    )
