"""Scores that vary smoothly along the graph, and Gaussians that extend them to new rows.

The unknowns are the scores of the training rows themselves, so every system is sparse.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from splkit._estimator.numerics import softmax
from splkit._estimator.sparse import Features
from splkit._estimator.stored import FINITE, SHARED, Shape, Within, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.graph.laplacian import Laplacian, by_blocks
from splkit.graph.multigrid import Multigrid, conjugate_gradients
from splkit.graph.neighbors import NeighborGraph, ScaledRows, exponents
from splkit.graph.penalties import Bending
from splkit.members.base import Fit, Function, Scores, Targets
from splkit.members.ridge import Strength, solve_ridge

_TOLERANCE = 3e-3  # On the last step's size. The remaining error is about twenty times smaller.
_GUESS_TOLERANCE = 1e-2
_CORRECTION_TOLERANCE, _CORRECTIONS = 3e-2, 15
# Iterating on one class costs about twelve solves. Classes are solved in blocks, so a few cost
# as much as a full block.
_SOLVES_BY_CLASS, _FEWEST_COLUMNS = 12, 32
_MOST_FEATURES = 30_000_000  # Labels times nodes, which solving by label holds in memory.
_SAMPLED_LABELS = 64
_FOLDS, _PROBES = 4, 12
_QUERY_DECAY = 12.0


@dataclass(frozen=True)
class GraphFunction(Function):
    """A function that is known at a graph's points, and finds a new row's neighbours there."""

    scores: Annotated[Scores, Shape("n_points", "n_classes")]
    graph: Annotated[ScaledRows, SHARED]


@stored("neighbor mean")
@dataclass(frozen=True)
class NeighborMean(GraphFunction):
    """A mean of the neighbours' scores, weighted by the Gaussians that are centred on them."""

    widths: Annotated[Vector | None, Shape("n_points"), Within(1 / FINITE, FINITE)] = None
    """None gives them all one width, in proportion to the distance to the last neighbour."""

    def __call__(self, X: Features, team: Team) -> Matrix:
        _, near = self.graph.locate(X, team)
        if self.widths is None:
            last = near.squared[:, -1:]
            logs = -_QUERY_DECAY * near.squared / np.where(last > 0, last, 1)
        else:
            logs = exponents(near.squared, self.widths[near.nearest])
        weights = softmax(logs)
        weights[near.squared[:, 0] == 0, 1:] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        scores = np.zeros((len(X), self.scores.shape[1]))
        for column, points in zip(weights.T, near.nearest.T, strict=True):
            scores += column[:, None] * self.scores[points]
        return scores


class GraphMember:
    """Scores ``f + b`` with ``massᵀf = 0``, under the penalty ``fᵀRf`` of ``Bending``."""

    def __init__(
        self, graph: NeighborGraph, widths: Vector, smoothing: float, dense: bool, probed: bool
    ) -> None:
        self._graph, self._widths, self._smoothing = graph, widths, smoothing
        self._bending = bending = Bending.on(graph.edges, graph.mass)
        self._multigrid, self._dense = Multigrid(bending.laplacian, dense), dense
        self._shares, self._n_probes = bending.mass / bending.mass.sum(), _PROBES * probed
        # Pacing, and correcting a label, fit the same nodes again.
        self._last: tuple[Indexes, Matrix] | None = None

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Solve by least squares. A row with no path to a label copies the nearest row with one.

        The penalty is a Gaussian prior, and *probes* are random functions drawn from it. Each is
        fitted from its values at the labelled rows. The error of those fits at a row estimates
        the posterior variance there, which is returned as the row's novelty.
        """
        graph, n_classes = self._graph, targets.shares.shape[1]
        nodes, probes = graph.places[targets.rows], self._probes
        most = min(_SOLVES_BY_CLASS * max(n_classes, _FEWEST_COLUMNS), _MOST_FEATURES / len(probes))
        solve = self._by_label if self._dense or len(nodes) <= most else self._by_class
        fitted, held_out = solve(nodes, np.hstack([targets.centred, probes[nodes]]), targets, team)
        scores = fitted[graph.places[graph.nearest_reached(targets.rows, team)], :n_classes]
        function = NeighborMean(scores, graph.scaled, self._widths)
        fit = Fit(function, held_out[:, :n_classes], scores)
        if not self._n_probes:
            return fit
        variances = ((fitted[:, n_classes:] - probes) ** 2).sum(axis=1)
        at_labels = ((held_out[:, n_classes:] - probes[nodes]) ** 2).sum(axis=1)
        typical = min(np.median(variances), np.median(at_labels)) or 1.0
        return fit._replace(novelty=variances[graph.places] / typical)

    @cached_property
    def _probes(self) -> Matrix:
        noise = np.random.default_rng(0).standard_normal((len(self._shares), self._n_probes))
        probes = self._inverse(noise * np.sqrt(self._bending.mass)[:, None], Team())
        return probes / (np.abs(probes).max(initial=0) or 1)

    def _by_label(
        self, nodes: Indexes, values: Matrix, targets: Targets, team: Team
    ) -> tuple[Matrix, Matrix]:
        """Solve in closed form, with one sparse solve for each label."""
        if self._last is None or not np.array_equal(self._last[0], nodes):
            self._last = None  # Frees the memory first.
            self._last = nodes, self._features(nodes, team)
        features = self._last[1]
        ridge = solve_ridge(features, values, Strength.relative(self._smoothing, features), targets)
        scores = self._inverse(ridge.weights * np.sqrt(self._bending.mass)[:, None], team)
        return scores + ridge.intercept, ridge.held_out

    def _by_class(
        self, nodes: Indexes, values: Matrix, targets: Targets, team: Team
    ) -> tuple[Matrix, Matrix]:
        """Solve the normal equations by iteration, with a right-hand side for each class."""
        sample, weights = self._features(nodes[:_SAMPLED_LABELS], team), targets.relative_weights
        strength = Strength.relative(self._smoothing, sample)
        system = _NormalEquations(self._bending, nodes, weights, strength)
        scores = by_blocks(lambda block: system.solve(block, team), system.place(values), team)

        # The solver's first guess classifies as well as its solution and costs far less, so the
        # held-out scores are those of the guess.
        held_out = np.zeros(values.shape)
        for held in targets.folds(_FOLDS, np.random.default_rng(0)):
            trial = _NormalEquations(self._bending, nodes[~held], weights[~held], strength)
            guess = by_blocks(partial(trial.guess, team=team), trial.place(values[~held]), team)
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
    """``(R + SᵀS / λ) f = SᵀT / λ``, where ``S`` selects the labelled nodes and weighs them.

    With ``D = √(mass SᵀS / λ)``, the matrix is close to ``(B + D) diag(mass)⁻¹ (B + D)``, whose
    factors are Laplacians that multigrid can invert.
    """

    def __init__(
        self, bending: Bending, nodes: Indexes, weights: Vector, strength: Strength
    ) -> None:
        laplacian, mass = bending.laplacian, bending.mass
        self._bending, self._nodes = bending, nodes
        self._stiffness = np.zeros((len(mass), 1), np.float32)
        self._stiffness[nodes, 0] = weights / strength.weight
        self._shares = mass / mass.sum()
        # The intercept is the scores' mean. Swap the penalty that R puts on that for its own.
        self._on_mean = 1 / strength.freedom - laplacian.shift.sum() ** 2 / mass.sum()
        self._pull = np.sqrt(mass * self._stiffness[:, 0])
        self._factor = Multigrid(Laplacian(laplacian.graph, laplacian.shift + self._pull))

    def place(self, targets: Matrix) -> Matrix:
        """Return ``SᵀT``."""
        placed = np.zeros((len(self._pull), targets.shape[1]))
        placed[self._nodes] = targets
        return placed

    def guess(self, placed: Reals, team: Team) -> Reals:
        """Solve ``(B + D) f = D SᵀT``: label propagation, with soft constraints."""
        pulled = placed * self._pull[:, None].astype(np.float32)
        return self._factor.solve(pulled, _GUESS_TOLERANCE, team)

    def solve(self, placed: Reals, team: Team) -> Reals:
        guess = self.guess(placed, team)
        residual = placed * self._stiffness - self._multiply(guess)
        return guess + conjugate_gradients(
            self._multiply, self._precondition, residual, _CORRECTION_TOLERANCE, team, _CORRECTIONS
        )

    def _multiply(self, block: Reals) -> Reals:
        image = self._bending(block)
        image += np.outer(self._shares, self._on_mean * np.einsum("i,ij", self._shares, block))
        image[self._nodes] += block[self._nodes] * self._stiffness[self._nodes]
        return image

    def _precondition(self, block: Reals) -> Reals:
        half = self._factor.approximate(block, 2)
        half *= self._bending.mass.astype(np.float32)[:, None]
        return self._factor.approximate(half, 2)
