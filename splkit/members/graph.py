"""The large-data solution: the limit of narrow Gaussians, where only the graph is left.

As the ridge vanishes, a Gaussian on every point can take any values there, so ``K`` drops out
and the unknowns are the scores themselves. Every system that remains is sparse.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from splkit._estimator.stored import SHARED, Shape, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals
from splkit.graph.laplacian import Laplacian, by_blocks
from splkit.graph.multigrid import Multigrid, conjugate_gradients
from splkit.graph.neighbors import NeighborGraph, affinities
from splkit.graph.penalties import Bending
from splkit.members.base import Fit, Function, Scores, Targets
from splkit.members.ridge import Strength, solve_ridge

_TOLERANCE = 3e-3  # Of the last step. The error that is left is some twenty times smaller.
_GUESS_TOLERANCE = 1e-2
_CORRECTION_TOLERANCE, _CORRECTIONS = 3e-2, 15
# Iterating on one class costs about twelve solves. Classes are solved in blocks, so a few cost
# as much as a full block.
_SOLVES_BY_CLASS, _FEWEST_COLUMNS = 12, 32
_MOST_FEATURES = 30_000_000
_SAMPLED_LABELS = 64
_FOLDS, _ENOUGH_HELD_OUT = 8, 300


@dataclass(frozen=True)
class GraphFunction(Function):
    """A function that is known at a graph's points, and finds a new row's neighbours there."""

    scores: Annotated[Scores, Shape("n_points", "n_classes")]
    graph: Annotated[NeighborGraph, SHARED]


@stored("neighbor mean")
@dataclass(frozen=True)
class NeighborMean(GraphFunction):
    """A weighted mean of the neighbours' scores."""

    def __call__(self, X: Matrix, team: Team) -> Matrix:
        _, near = self.graph.locate(X, team)
        weights = affinities(near)
        weights[near.squared[:, 0] == 0, 1:] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        scores = np.zeros((len(X), self.scores.shape[1]))
        for column, points in zip(weights.T, near.nearest.T, strict=True):
            scores += column[:, None] * self.scores[points]
        return scores


class GraphMember:
    """Scores ``f + b`` with ``massᵀf = 0``, under the penalty ``fᵀRf`` of ``Bending``."""

    def __init__(self, graph: NeighborGraph, smoothing: float) -> None:
        self._graph, self._smoothing = graph, smoothing
        self._bending = bending = Bending.on(graph.edges, graph.mass)
        self._multigrid = Multigrid(bending.laplacian)
        self._shares = bending.mass / bending.mass.sum()

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Solve by least squares. A row that no label reaches copies the nearest that one does."""
        graph, columns = self._graph, max(targets.shares.shape[1], _FEWEST_COLUMNS)
        nodes = graph.places[targets.rows]
        few = len(nodes) <= min(_SOLVES_BY_CLASS * columns, _MOST_FEATURES / len(graph.rows))
        scores, held_out = (self._by_label if few else self._by_class)(nodes, targets.centred, team)
        scores = scores[graph.places[graph.nearest_reached(targets.rows, team)]]
        return Fit(NeighborMean(scores, graph), held_out, scores)

    def _by_label(self, nodes: Indexes, targets: Matrix, team: Team) -> tuple[Matrix, Matrix]:
        """Solve in closed form, with one sparse solve for each label."""
        features = self._features(nodes, team)
        ridge = solve_ridge(features, targets, Strength.relative(self._smoothing, features))
        scores = self._inverse(ridge.weights * np.sqrt(self._bending.mass)[:, None], team)
        return scores + ridge.intercept, ridge.held_out

    def _by_class(self, nodes: Indexes, targets: Matrix, team: Team) -> tuple[Matrix, Matrix]:
        """Solve the normal equations by iteration, with a right-hand side for each class."""
        sample = self._features(nodes[:_SAMPLED_LABELS], team)
        strength = Strength.relative(self._smoothing, sample)
        system = _NormalEquations(self._bending, nodes, strength)
        scores = by_blocks(lambda block: system.solve(block, team), system.place(targets), team)

        # The solver's first guess classifies as well as its solution and costs far less, so the
        # held-out scores are those of the guess.
        held_out = np.full(targets.shape, np.nan)
        for fold in range(min(math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(nodes)), _FOLDS)):
            held = np.arange(len(nodes)) % _FOLDS == fold
            trial = _NormalEquations(self._bending, nodes[~held], strength)
            guess = by_blocks(partial(trial.guess, team=team), trial.place(targets[~held]), team)
            held_out[held] = guess[nodes[held]]
        return scores, held_out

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
            # B is nearly singular on constants, so its inverse magnifies their rounding errors.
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
