"""The default base learner: an RBF SVM on a bounded number of centres, in time linear in the rows.

With a score ``f_c`` for each of ``k`` classes, it minimises Weston and Watkins's objective::

    ½ Σ_c ‖f_c‖² + C / √(2k) · Σ_i s_i Σ_{c ≠ y_i} max(0, 1 − f_{y_i}(x_i) + f_c(x_i))

With two classes that is the usual SVM. With more, the square root keeps the best ``C`` near that
of one-vs-one SVMs.

The solver is ADMM. Its linear system depends on neither the labels nor the paced weights, so one
factorisation serves every stage, fold and class. Stages are averaged, so each may be rough: it
takes a few steps from where the last one ended.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._estimator.stored import Shape, Within, stored
from splkit._jit.hinge import step_duals
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.data.labels import Votes
from splkit.data.scaling import Scaler
from splkit.geometry.encoding import middle
from splkit.geometry.expansion import STEEPEST, Expansion
from splkit.members.base import Scores
from splkit.members.cholesky import Cholesky
from splkit.members.nystrom import KernelColumns
from splkit.members.stages import Stages, margins
from splkit.members.streaming import blocks, mapped, take, weighted_gram

# ADMM's penalty is a multiple of a row's cost. The larger C is, the fewer rows press on the margin,
# and a smaller multiple lets the others give way sooner.
_PENALTY, _PENALTY_POWER = 2.0, 0.55
_JITTER, _INTERCEPT_PENALTY = 1e-5, 0.01
_DAMPING = 1e-10  # Of the system's trace. It keeps float32's rounding out of the coefficients.
_FARTHEST, _MAX_COST = 1e3, 1e12  # In the kernel's widths, and as a cost. Both must fit in float32.
# A stage takes as many steps as fit in this many multiplications, but at least a power of C.
_WORK, _STEPS_POWER, _MOST_STEPS, _MOST_FIRST_STEPS = 8e7, 0.25, 5, 20


class Design:
    """The training rows' kernels on some centres, which serve every ``C``.

    ``class_weights`` estimates the factor by which the pace will reweight each class.
    """

    def __init__(
        self,
        X: Features,
        votes: Votes,
        class_weights: Vector,
        centres: Features,
        gamma: float,
        team: Team,
    ) -> None:
        self.centres, self.gamma, self.team = centres, gamma, team
        self.class_weights = class_weights
        origin = None if isinstance(centres, Csr) else middle(centres, np.arange(len(centres)))
        scaler = Scaler(origin, np.full(X.shape[1], gamma**-0.5), bound=_FARTHEST)
        columns = KernelColumns(Kernel(RBF), scaler(centres), team)
        self.mean = columns.mean
        self.values = mapped(lambda rows: columns(scaler(rows), team), X, len(centres))
        weights = np.bincount(votes.rows, votes.weights * class_weights[votes.codes], len(X))
        self.unit = float(weights.mean())
        self.gram = weighted_gram(self.values, weights / self.unit, np.float64)
        self.norm = np.diag(np.append(np.full(len(centres), _JITTER), _INTERCEPT_PENALTY))
        self.norm[:-1, :-1] += columns.among


class ReducedSvm:
    """A learner, which holds the factorised system. The last coefficient is the intercept."""

    releases_gil: ClassVar[bool] = False  # BLAS has threads of its own.

    def __init__(self, design: Design, C: float) -> None:
        self.design, self.C, n_classes = design, C, len(design.class_weights)
        self.cost = min(C * design.unit / math.sqrt(2 * n_classes), _MAX_COST)
        effective_C = min(max(C * design.unit, 1), _MAX_COST)
        self.penalty = _PENALTY * effective_C**-_PENALTY_POWER
        system = self.penalty * self.cost * design.gram + design.norm
        system[np.diag_indices(len(system))] += _DAMPING * system.trace()
        self.factor = Cholesky(system, design.team)
        work = math.prod(design.values.shape) * (n_classes + 8)  # Reading costs as 8 classes do.
        self.n_steps = min(max(int(_WORK / work), round(effective_C**_STEPS_POWER)), _MOST_STEPS)
        self.n_first_steps = min(2 * max(self.n_steps, round(effective_C**0.5)), _MOST_FIRST_STEPS)

    def start(self, votes: Votes) -> "ReducedRun":
        return ReducedRun(self, votes)

    def scores(self, stages: "ReducedStages", rows: Indexes, team: Team) -> Reals:
        coefficients = stages.coefficients.reshape(stages.intercepts.size, -1)
        outputs = coefficients.astype(np.float32) @ self.design.values[rows].T
        outputs += (stages.intercepts + stages.coefficients @ self.design.mean).reshape(-1, 1)
        return outputs.reshape(*stages.intercepts.shape, -1).swapaxes(1, 2)

    def __str__(self) -> str:
        design = self.design
        return f"C = {self.C:g}, gamma = {design.gamma:.3g}, {len(design.centres):,} centres"


class ReducedRun:
    """The state of ADMM: the coefficients, and each block of votes' scores and duals."""

    def __init__(self, learner: ReducedSvm, votes: Votes) -> None:
        self._learner, self._codes, design = learner, votes.codes, learner.design
        self._values = take(design.values, votes.rows)
        self._blocks = blocks(self._values)
        expected = votes.weights * design.class_weights[votes.codes]
        self._penalties = learner.penalty * self._costs(expected)
        shapes = [(votes.n_classes, len(votes.codes[rows])) for rows in self._blocks]
        self._scores = [np.zeros(shape, np.float32) for shape in shapes]
        self._duals = [np.zeros(shape, np.float32) for shape in shapes]
        self._coefficients = np.zeros((votes.n_classes, len(design.norm)))
        self._stages: list[Matrix] = []

    def fit(self, weights: Vector) -> Vector:
        costs, learner = self._costs(weights), self._learner
        for step in range(learner.n_steps if self._stages else learner.n_first_steps):
            self._step(costs, are_scores_stale=step > 0)
        self._stages.append(self._coefficients)
        found, rounded = np.empty(len(costs)), self._coefficients.astype(np.float32)
        for rows, scores in zip(self._blocks, self._scores, strict=True):
            _score(rounded, self._values[rows], scores)
            found[rows] = margins(scores.T, self._codes[rows])
        return found

    def stages(self) -> "ReducedStages":
        design, stages = self._learner.design, np.array(self._stages)
        coefficients = np.ascontiguousarray(stages[:, :, :-1])
        intercepts = stages[:, :, -1] - coefficients @ design.mean
        return ReducedStages(min(design.gamma, STEEPEST), design.centres, coefficients, intercepts)

    def _costs(self, weights: Vector) -> Reals:
        return (weights / self._learner.design.unit * self._learner.cost).astype(np.float32)

    def _step(self, costs: Reals, are_scores_stale: bool) -> None:
        """Update the duals and then the coefficients, in one pass over the kernel's values."""
        design, factor = self._learner.design, self._learner.factor
        descent, rounded = -self._coefficients @ design.norm, self._coefficients.astype(np.float32)
        halvings = 8 + 2 * len(descent).bit_length()
        for rows, scores, duals in zip(self._blocks, self._scores, self._duals, strict=True):
            values, forces = self._values[rows], np.empty_like(duals)
            if are_scores_stale:
                _score(rounded, values, scores)
            votes = self._codes[rows], costs[rows], self._penalties[rows]
            scratch = np.empty((3, len(values)), np.float32)
            step_duals(scores, *votes, halvings, duals, forces, scratch)
            descent[:, :-1] += forces @ values
            descent[:, -1] += forces.sum(axis=1)
        self._coefficients = self._coefficients + factor.backward(factor.forward(descent.T)).T


def _score(coefficients: Reals, values: Reals, scores: Reals) -> None:
    np.matmul(coefficients[:, :-1], values.T, out=scores)
    scores += coefficients[:, -1:]


@stored("reduced svm stages")
@dataclass(frozen=True)
class ReducedStages(Stages):
    """Stages over the same centres, which one pass over the kernel evaluates together."""

    gamma: Annotated[float, Within(0, STEEPEST)]
    centres: Annotated[Features, Shape("n_centres", "n_features")]
    coefficients: Annotated[Scores, Shape("n_stages", "n_classes", "n_centres")]
    intercepts: Annotated[Scores, Shape("n_stages", "n_classes")]

    def __call__(self, X: Features, team: Team) -> Matrix:
        return self._expansion(X, team).reshape(len(X), *self.intercepts.shape).swapaxes(0, 1)

    @property
    def n_outputs(self) -> int:
        return len(self.intercepts)

    def last(self) -> "ReducedStages":
        return replace(self, coefficients=self.coefficients[-1:], intercepts=self.intercepts[-1:])

    def summed(self, weights: Vector) -> "ReducedStages":
        """Return a weighted sum of the stages as a single one, which is cheaper to evaluate."""
        coefficients = np.einsum("s,skc->kc", weights, self.coefficients)[None]
        intercepts = np.einsum("s,sk->k", weights, self.intercepts)[None]
        return replace(self, coefficients=coefficients, intercepts=intercepts)

    @cached_property
    def _expansion(self) -> Expansion:
        coefficients = self.coefficients.reshape(self.intercepts.size, -1)
        return Expansion(
            Kernel(RBF, self.gamma), self.centres, coefficients, self.intercepts.ravel()
        )
