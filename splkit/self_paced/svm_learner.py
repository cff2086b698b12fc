"""splkit's SVM as the base learner: stages share their duals, and blend into one expansion."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Features
from splkit._estimator.stored import Below, Shape, Via, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, Kernel
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.expansion import BY_NAME, Expansion
from splkit.self_paced.held_out import Training
from splkit.self_paced.learner import Models
from splkit.self_paced.sample import Sample
from splkit.svm.decisions import narrowest_wins, pair_expansion
from splkit.svm.diagnosis import explain
from splkit.svm.pairs import PairSolver, Problem, Solution
from splkit.svm.settings import is_built_in, make_solver, resolve_cost
from splkit.svm.solver import Solver
from splkit.svm.svc import SVC

_DECISIONS_AT_ONCE = 2**20
_BREADTH = 2.0


def is_native(estimator: Any) -> bool:
    """Say whether an estimator is an SVC whose solver a run can drive directly."""
    return type(estimator) is SVC and is_built_in(estimator.kernel)


@dataclass(frozen=True)
class SvmLearner:
    """A solver, whose Gram matrix serves every stage, fold and pair of classes."""

    solver: Solver
    prices: Vector
    """Each class's ``C``."""
    releases_gil: ClassVar[bool] = True

    @classmethod
    def like(cls, svc: SVC, training: Training) -> "SvmLearner":
        """Return the learner with an SVC's settings, its ``gamma`` resolved once for all stages."""
        sample = training.sample
        solver = make_solver(svc, sample.X, sample.index, sample.mass, training.team)
        return cls(solver, resolve_cost(svc.C) * training.class_weight)

    def start(self, sample: Sample) -> "SvmRun":
        return SvmRun(self, sample)

    def __str__(self) -> str:
        return f"C = {self.prices[0]:g}, gamma = {self.solver.gram.kernel.gamma:.3g}"


class SvmRun:
    """Each stage starts from the last one's solution, and its margins come from the solver."""

    def __init__(self, learner: SvmLearner, sample: Sample) -> None:
        self._learner, self._sample = learner, sample
        self._prices = learner.prices[sample.codes]
        self._problem = Problem(sample.index, sample.totals(), self._prices * sample.mass)
        self._pairs = PairSolver(learner.solver, self._problem)
        self._solutions: list[Solution] = []

    def fit(self, weights: Vector) -> Vector:
        solution, margins = self._pairs.resolve(weights * self._prices)
        self._solutions.append(solution)
        return margins.min(axis=0)

    def complaint(self, name: Callable[[int], str]) -> str | None:
        """Explain the worst stage, if any did not converge. ``name`` refers to a column."""
        solver, worst = self._learner.solver, max(self._solutions, key=lambda each: each.gaps.max())
        if worst.gaps.max() <= solver.tol:
            return None
        return explain(solver, self._problem, worst, self._sample.X, name)

    def models(self) -> "SvmModels":
        coefficients = np.array([solution.coefficients for solution in self._solutions])
        intercepts = np.array([solution.intercepts for solution in self._solutions])
        used, sample, gram = coefficients.any(axis=(0, 1)), self._sample, self._learner.solver.gram
        centres, sizes = sample.X[sample.index[used]], sample.take(used).totals()
        return SvmModels(
            gram.kernel, centres, sizes, coefficients[:, :, used], intercepts, gram.origin
        )


# This is their order in a fitted model's memory, on which the last bit of a blend depends.
_CENTRES_FIRST = Via(
    Annotated[Matrix, Shape("n_centres", "n_stages", lambda it: it.n_classes - 1)],
    lambda coefficients, _: np.moveaxis(coefficients, 2, 0),
    lambda by_centre, _: np.moveaxis(by_centre, 0, 2),
)


@stored("svm stages")
@dataclass(frozen=True)
class SvmModels(Models):
    """Stages over the same centres, which one kernel pass evaluates together.

    A class scores half its narrowest one-vs-one win, or its widest defeat. That saturates for
    any class that loses, so its mean decision is added to tell near classes from far ones.
    """

    kernel: Annotated[Kernel, BY_NAME]
    centres: Annotated[Features, Shape("n_centres", "n_features")]
    sizes: Annotated[Indexes, Shape("n_classes"), Below(lambda it: it.n_centres + 1)]
    """The number of centres in each class."""
    coefficients: Annotated[Matrix, _CENTRES_FIRST]
    """A one-vs-one coefficient matrix for each stage."""
    intercepts: Annotated[Matrix, Shape("n_stages", lambda it: math.comb(it.n_classes, 2))]
    origin: Annotated[Vector | None, Shape("n_features")]
    """Where a linear kernel's intercepts are measured from."""

    def scores(self, X: Features, team: Team) -> Matrix:
        return self._scores(X, team, exact=True)[0]

    def estimate(self, X: Features, team: Team) -> tuple[Matrix, Vector]:
        return self._scores(X, team, exact=False)

    def blend(self, weights: Vector) -> "SvmModels":
        def mix(stages: Matrix) -> Matrix:
            return np.einsum("s,s...->...", weights, stages[: len(weights)])[None]

        return replace(self, coefficients=mix(self.coefficients), intercepts=mix(self.intercepts))

    def _scores(self, X: Features, team: Team, exact: bool) -> tuple[Matrix, Vector]:
        (n_stages, n_pairs), n_classes = self.intercepts.shape, len(self.sizes)
        scores, errors = np.empty((n_stages, n_classes, len(X))), np.zeros(len(X))
        breadth = _BREADTH * (n_classes - 2) / (n_classes - 1)
        for part in batches(len(X), self.intercepts.size, _DECISIONS_AT_ONCE):
            if exact:
                decisions = self._expansion(X[part], team)
            else:
                decisions, bound = self._expansion.estimate(X[part], team)
                errors[part] = 0 if bound is None else bound * (1 + breadth) / 2
            wins = narrowest_wins(decisions.reshape(-1, n_pairs), n_classes, breadth)
            scores[:, :, part] = wins.reshape(-1, n_stages, n_classes).transpose(1, 2, 0) / 2
        return scores, errors

    def _check_loaded(self) -> None:
        require(self.sizes.sum() == len(self.centres), "sizes", "count the centres")
        is_movable = self.kernel.kind == LINEAR and isinstance(self.centres, np.ndarray)
        require(self.origin is None or is_movable, "origin", "belong to a dense linear model")

    @cached_property
    def _expansion(self) -> Expansion:
        return pair_expansion(
            self.kernel, self.centres, self.sizes, self.coefficients, self.intercepts, self.origin
        )
