"""The large-data solution: the limit of narrow Gaussians, where only the graph is left.

As the ridge vanishes, a Gaussian on every point can take any values there, so ``K`` drops out
and the unknowns are the scores themselves. Every system that remains is sparse.
"""

import math
from functools import partial

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals
from splkit.graph.laplacian import Laplacian, by_blocks
from splkit.graph.multigrid import Multigrid, conjugate_gradients
from splkit.graph.penalties import Bending
from splkit.members.base import Problem, Scorer
from splkit.members.ridge import Strength, solve_ridge

_TOLERANCE = 3e-3  # Of the last step. The error that is left is some twenty times smaller.
_GUESS_TOLERANCE = 1e-2
_CORRECTION_TOLERANCE, _CORRECTIONS = 3e-2, 15
# Iterating on a column costs about twelve solves, and few columns cost as much as many.
_SOLVES_BY_CLASS, _FEWEST_COLUMNS = 12, 32
_MOST_FEATURES = 30_000_000
_SAMPLED_LABELS = 64
_FOLDS, _ENOUGH_HELD_OUT = 8, 300


class GraphSpace:
    """Scores ``f + b`` with ``massᵀf = 0``, under the penalty ``fᵀRf`` of ``Bending``."""

    def __init__(self, bending: Bending, places: Indexes, smoothing: float) -> None:
        self._bending, self._places, self._smoothing = bending, places, smoothing
        self._multigrid = Multigrid(bending.laplacian)
        self._shares = bending.mass / bending.mass.sum()

    def fit(self, problem: Problem, team: Team) -> Scorer:
        """Return the scores that minimise the squared error on the labels plus the penalty."""
        nodes = self._places[problem.nodes]
        columns = max(problem.targets.shape[1], _FEWEST_COLUMNS)
        few = len(nodes) <= min(_SOLVES_BY_CLASS * columns, _MOST_FEATURES / len(self._places))
        scores, left_out = (self._by_label if few else self._by_class)(nodes, problem.targets, team)
        return Scorer(scores[self._places], left_out)

    def _by_label(self, nodes: Indexes, targets: Matrix, team: Team) -> tuple[Matrix, Matrix]:
        """Solve in closed form, at the price of a sparse solve for each label."""
        features = self._features(nodes, team)
        ridge = solve_ridge(features, targets, Strength.relative(self._smoothing, features))
        scores = self._inverse(ridge.weights * np.sqrt(self._bending.mass)[:, None], team)
        return scores + ridge.intercept, ridge.left_out

    def _by_class(self, nodes: Indexes, targets: Matrix, team: Team) -> tuple[Matrix, Matrix]:
        """Solve the normal equations by iteration, with a right-hand side for each class."""
        sample = self._features(nodes[:_SAMPLED_LABELS], team)
        strength = Strength.relative(self._smoothing, sample)
        system = _NormalEquations(self._bending, nodes, strength)
        scores = by_blocks(lambda block: system.solve(block, team), system.place(targets), team)

        # The first guess classifies as well as the solution, so it can stand trial for it.
        left_out = np.full(targets.shape, np.nan)
        for fold in range(min(math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(nodes)), _FOLDS)):
            held = np.arange(len(nodes)) % _FOLDS == fold
            trial = _NormalEquations(self._bending, nodes[~held], strength)
            guess = by_blocks(partial(trial.guess, team=team), trial.place(targets[~held]), team)
            left_out[held] = guess[nodes[held]]
        return scores, left_out

    def _features(self, nodes: Indexes, team: Team) -> Matrix:
        """Return the rows ``nodes`` of ``B⁻¹ √mass``, less their part along the constants."""
        units = np.zeros((len(self._shares), len(nodes)), np.float32)
        units[nodes, np.arange(len(nodes))] = 1
        features = self._inverse(units, team)
        features *= np.sqrt(self._bending.mass)[:, None]
        return features.T

    def _inverse(self, matrix: Reals, team: Team) -> Matrix:
        """Invert ``B`` on the functions with ``massᵀf = 0``."""
        shares = self._shares.astype(np.float32)

        def solve(block: Reals) -> Reals:
            block -= np.outer(shares, np.einsum("ij->j", block))
            solution = self._multigrid.solve(block, _TOLERANCE, team)
            # B all but annuls the constants, so it magnifies whatever rounding left of them.
            solution -= np.einsum("i,ij", shares, solution)
            return solution

        return by_blocks(solve, matrix, team)


class _NormalEquations:
    """``(R + SᵀS / λ) f = SᵀT / λ``, where ``S`` selects the labelled nodes.

    With ``D = √(mass SᵀS / λ)``, the matrix is close to ``(B + D) diag(mass)⁻¹ (B + D)``, whose
    factors are Laplacians that multigrid can invert.
    """

    def __init__(self, bending: Bending, nodes: Indexes, strength: Strength) -> None:
        laplacian, mass = bending.laplacian, bending.mass
        self._bending, self._nodes, self._weight = bending, nodes, float(strength.weight)
        self._shares = mass / mass.sum()
        # The intercept is the scores' mean. Swap the penalty that R puts on that for its own.
        self._on_mean = 1 / strength.freedom - laplacian.shift.sum() ** 2 / mass.sum()
        self._pull = np.zeros(len(mass))
        self._pull[nodes] = np.sqrt(mass[nodes] / self._weight)
        self._factor = Multigrid(Laplacian(laplacian.graph, laplacian.shift + self._pull))

    def place(self, targets: Matrix) -> Matrix:
        """Return ``SᵀT``."""
        placed = np.zeros((len(self._pull), targets.shape[1]))
        placed[self._nodes] = targets
        return placed

    def guess(self, placed: Reals, team: Team) -> Reals:
        """Solve ``(B + D) f = D SᵀT``: the harmonic function that the labels pull on."""
        pulled = placed * self._pull[:, None].astype(np.float32)
        return self._factor.solve(pulled, _GUESS_TOLERANCE, team)

    def solve(self, placed: Reals, team: Team) -> Reals:
        guess = self.guess(placed, team)
        residual = placed / self._weight - self._multiply(guess)
        return guess + conjugate_gradients(
            self._multiply, self._precondition, residual, _CORRECTION_TOLERANCE, team, _CORRECTIONS
        )

    def _multiply(self, block: Reals) -> Reals:
        image = self._bending(block)
        image += np.outer(self._shares, self._on_mean * np.einsum("i,ij", self._shares, block))
        image[self._nodes] += block[self._nodes] / self._weight
        return image

    def _precondition(self, block: Reals) -> Reals:
        half = self._factor.approximate(block, 2)
        half *= self._bending.mass.astype(np.float32)[:, None]
        return self._factor.approximate(half, 2)
