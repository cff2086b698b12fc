"""Say why a fit stopped short of its tolerance."""

from collections.abc import Callable

import numpy as np

from splkit._estimator.sparse import Features
from splkit._jit.layout import TABLE
from splkit._jit.tiles import LINEAR, RBF
from splkit.geometry.distinct import moments
from splkit.svm.pairs import Problem, Solution
from splkit.svm.solver import Solver

_LARGE_COLUMN = 30.0
_FINEST_TOL = 1e-10


def explain(
    solver: Solver, problem: Problem, solution: Solution, X: Features, name: Callable[[int], str]
) -> str:
    """Describe an unconverged solution of ``X``. ``name`` refers to a column as the user would."""
    worst = solution.gaps.argmax()
    outcome = (
        f"The solver stopped after {solution.steps[worst]:,} steps with a KKT gap of "
        f"{solution.gaps[worst]:.3g}, above tol={solver.tol:g}."
    )
    causes = [_scaling(solver, problem, X, name)]
    if solution.steps[worst] >= solver.max_iter >= 0:
        causes.append(f"It reached max_iter={solver.max_iter}: raise that, or set it to -1.")
    elif solver.tol < _FINEST_TOL:
        causes.append("That is finer than float64 can resolve here: raise tol.")
    elif not causes[0]:
        largest = problem.costs.max()
        causes.append(
            f"The likely cause is C times the weights, up to {largest:g}: lower C, or raise tol."
        )
    return " ".join([outcome, *filter(None, causes)])


def _scaling(solver: Solver, problem: Problem, X: Features, name: Callable[[int], str]) -> str:
    kind = solver.gram.kernel.kind
    if kind == RBF:
        return ""
    if solver.gram.encoding.layout == TABLE:
        if isinstance(X, np.ndarray) and not np.allclose(X, X.T):
            return "The likely cause is that the kernel matrix is not symmetric."
        largest = np.abs(solver.gram.diagonal[problem.index]).max()
        return (
            f"The kernel's values reach {largest:.3g}: scale them."
            if largest > _LARGE_COLUMN**2
            else ""
        )
    mean, variance = moments(X, problem.index, np.ones(len(problem.index)))
    sizes = np.sqrt(variance if kind == LINEAR else variance + mean**2)
    column = int(sizes.argmax())
    if sizes[column] < _LARGE_COLUMN:
        return ""
    return (
        f"The likely cause is badly scaled {name(column)}, whose mean is "
        f"{mean[column]:.3g} and standard deviation {variance[column] ** 0.5:.3g}: "
        "standardise the features."
    )
