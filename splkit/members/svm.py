"""splkit's SVM as a base learner: its stages share their duals, and one pass over the kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Features
from splkit._estimator.stored import Below, Shape, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, Kernel
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.data.labels import Votes
from splkit.geometry.expansion import BY_NAME, Expansion
from splkit.members.stages import Stages
from splkit.svm.decisions import narrowest_wins, pair_expansion
from splkit.svm.diagnosis import explain
from splkit.svm.pairs import PairSolver, Problem, Solution
from splkit.svm.settings import is_built_in, make_solver, resolve_cost
from splkit.svm.solver import Solver
from splkit.svm.svc import SVC

_DECISIONS_AT_ONCE = 2**20
_BREADTH = 2.0  # The weight of a class's mean decision in its score, among many classes.
# Held-out scores stay in float32 up to this bound on their error. True errors are far smaller.
_ROUGHEST = 1.0


def is_native(estimator: Any) -> bool:
    """Say whether an estimator is an SVC whose solver a run can drive directly."""
    return type(estimator) is SVC and is_built_in(estimator.kernel)


@dataclass(frozen=True)
class SvmLearner:
    """A solver, whose Gram matrix serves every stage, fold and pair of classes."""

    X: Features
    solver: Solver
    class_C: Vector
    releases_gil: ClassVar[bool] = True

    @classmethod
    def like(
        cls, svc: SVC, X: Features, votes: Votes, class_weight: Vector, team: Team
    ) -> "SvmLearner":
        """Return the learner with an SVC's settings, its ``gamma`` resolved once for all stages."""
        solver = make_solver(svc, X, votes.rows, votes.weights, team)
        return cls(X, solver, resolve_cost(svc.C) * class_weight)

    def start(self, votes: Votes) -> "SvmRun":
        return SvmRun(self, votes)

    def scores(self, stages: "SvmStages", rows: Indexes, team: Team) -> Matrix:
        return stages.estimate(self.X[rows], team, lambda _, errors: errors < _ROUGHEST)


class SvmRun:
    """Each stage starts from the last one's solution, and its margins come from the solver."""

    def __init__(self, learner: SvmLearner, votes: Votes) -> None:
        self._learner, self._votes, self._C = learner, votes, learner.class_C[votes.codes]
        self._problem = Problem(votes.rows, votes.totals(), self._C * votes.weights)
        self._pairs = PairSolver(learner.solver, self._problem)
        self._solutions: list[Solution] = []

    def fit(self, weights: Vector) -> Vector:
        solution, margins = self._pairs.resolve(weights * self._C)
        self._solutions.append(solution)
        return margins.min(axis=0)

    def complaint(self, name: Callable[[int], str]) -> str | None:
        """Explain the worst stage, if any did not converge. ``name`` refers to a column."""
        solver, worst = self._learner.solver, max(self._solutions, key=lambda each: each.gaps.max())
        if worst.gaps.max() <= solver.tol:
            return None
        return explain(solver, self._problem, worst, self._learner.X, name)

    def stages(self) -> "SvmStages":
        coefficients = np.array([solution.coefficients for solution in self._solutions])
        intercepts = np.array([solution.intercepts for solution in self._solutions])
        used, gram = np.flatnonzero(coefficients.any(axis=(0, 1))), self._learner.solver.gram
        support = self._votes.take(used)
        centres, coefficients = self._learner.X[support.rows], coefficients.take(used, axis=2)
        return SvmStages(
            gram.kernel, centres, support.totals(), coefficients, intercepts, gram.origin
        )


@stored("svm stages")
@dataclass(frozen=True)
class SvmStages(Stages):
    """Stages over the same centres, which one kernel pass evaluates together.

    A class scores half its narrowest one-vs-one win, or its widest defeat. That saturates for
    any class that loses, so its mean decision is added to tell near classes from far ones.
    """

    kernel: Annotated[Kernel, BY_NAME]
    centres: Annotated[Features, Shape("n_centres", "n_features")]
    sizes: Annotated[Indexes, Shape("n_classes"), Below(lambda it: it.n_centres + 1)]
    """The number of centres in each class."""
    coefficients: Annotated[Matrix, Shape("n_stages", lambda it: it.n_classes - 1, "n_centres")]
    """A one-vs-one coefficient matrix for each stage."""
    intercepts: Annotated[Matrix, Shape("n_stages", lambda it: math.comb(it.n_classes, 2))]
    origin: Annotated[Vector | None, Shape("n_features")]
    """Where a linear kernel's intercepts are measured from."""

    def __call__(self, X: Features, team: Team) -> Matrix:
        return self._scores(X, lambda rows: (self._expansion(rows, team), None))[0]

    def estimate(
        self, X: Features, team: Team, will_do: Callable[[Matrix, Vector], Mask]
    ) -> Matrix:
        """Return scores in float32, for the rows where those and a bound on their error will do."""
        scores, errors = self._scores(X, lambda rows: self._expansion.estimate(rows, team))
        if errors.any() and len(rows := np.flatnonzero(~will_do(scores, errors))):
            scores[:, rows] = self(X[rows], team)
        return scores

    def winners(self, X: Features, team: Team) -> Indexes:
        def is_clear(scores: Matrix, errors: Vector) -> Mask:
            least = scores[-1].max(axis=1) - 2 * errors
            return np.count_nonzero(scores[-1] >= least[:, None], axis=1) == 1

        return self.estimate(X, team, is_clear)[-1].argmax(axis=1)

    def _scores(
        self, X: Features, decide: Callable[[Features], tuple[Matrix, Vector | None]]
    ) -> tuple[Matrix, Vector]:
        (n_stages, n_pairs), n_classes = self.intercepts.shape, len(self.sizes)
        scores, errors = np.empty((len(X), n_stages, n_classes)), np.zeros(len(X))
        breadth = _BREADTH * (n_classes - 2) / (n_classes - 1)
        for part in batches(len(X), self.intercepts.size, _DECISIONS_AT_ONCE):
            decisions, bound = decide(X[part])
            errors[part] = 0 if bound is None else bound * (1 + breadth) / 2
            wins = narrowest_wins(decisions.reshape(-1, n_pairs), n_classes, breadth)
            scores[part] = wins.reshape(-1, n_stages, n_classes) / 2
        return scores.swapaxes(0, 1), errors

    @property
    def n_outputs(self) -> int:
        return len(self.intercepts)

    def last(self) -> "SvmStages":
        return replace(self, coefficients=self.coefficients[-1:], intercepts=self.intercepts[-1:])

    def _check_loaded(self) -> None:
        require(self.sizes.sum() == len(self.centres), "sizes", "count the centres")
        is_movable = self.kernel.kind == LINEAR and isinstance(self.centres, np.ndarray)
        require(self.origin is None or is_movable, "origin", "belong to a dense linear model")

    @cached_property
    def _expansion(self) -> Expansion:
        return pair_expansion(
            self.kernel, self.centres, self.sizes, self.coefficients, self.intercepts, self.origin
        )
