"""The large-data solution: the limit of narrow Gaussians, where only the graph is left.

As the ridge vanishes, a Gaussian on every point can take any values there, so ``K`` drops out
and the unknowns are the scores themselves. Every system that remains is sparse.
"""

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix
from splkit.semi_supervised.laplacian import Laplacian, by_blocks, merged
from splkit.semi_supervised.multigrid import Multigrid, conjugate_gradients
from splkit.semi_supervised.penalties import Bending
from splkit.semi_supervised.ridge import Strength, solve_ridge
from splkit.semi_supervised.scorers import Problem, Scorer

_TOLERANCE = 1e-2  # Of the last step. The error that is left is some twenty times smaller.
_MOST_BY_LABEL, _MOST_FEATURES = 320, 2**21
_SAMPLED_LABELS = 32
_HELD_OUT_EVERY = 8


class GraphSpace:
    """Scores ``f + b`` with ``massᵀf = 0``, under the penalty ``fᵀRf`` of ``Bending``.

    Nodes are renumbered in ``order``, which should keep neighbours close together in memory.
    """

    def __init__(self, bending: Bending, order: Indexes, smoothing: float) -> None:
        self._places, self._smoothing = np.argsort(order), smoothing
        graph, shift = merged(bending.laplacian.graph, self._places), bending.laplacian.shift
        self._bending = Bending(Laplacian(graph, shift[order]), bending.mass[order])
        self._multigrid = Multigrid(self._bending.laplacian)
        self._shares = self._bending.mass / bending.mass.sum()

    def fit(self, problem: Problem, team: Team) -> Scorer:
        """Return the scores that minimise the squared error on the labels plus the penalty."""
        nodes = self._places[problem.nodes]
        few = len(nodes) <= max(_MOST_BY_LABEL, _MOST_FEATURES // len(self._places))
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
        held = np.arange(len(nodes)) % _HELD_OUT_EVERY == 0
        trial, scores = team.map(
            lambda kept: self._iterate(nodes[kept], targets[kept], strength, team),
            [~held, np.ones_like(held)],
        )
        return scores, np.where(held[:, None], trial[nodes], np.nan)

    def _features(self, nodes: Indexes, team: Team) -> Matrix:
        """Return the rows ``nodes`` of ``B⁻¹ √mass``, less their part along the constants."""
        units = np.empty((len(self._shares), len(nodes)))
        units[:] = -self._shares[:, None]
        units[nodes, np.arange(len(nodes))] += 1
        features = self._inverse(units, team)
        features *= np.sqrt(self._bending.mass)[:, None]
        return features.T

    def _inverse(self, matrix: Matrix, team: Team) -> Matrix:
        return by_blocks(lambda block: self._multigrid.solve(block, _TOLERANCE, team), matrix, team)

    def _iterate(self, nodes: Indexes, targets: Matrix, strength: Strength, team: Team) -> Matrix:
        laplacian, mass, (weight, freedom) = self._bending.laplacian, self._bending.mass, strength
        # The intercept is the scores' mean. Swap the penalty that R puts on that for its own.
        on_mean = 1 / freedom - laplacian.shift.sum() ** 2 / mass.sum()

        def normal(block: Matrix) -> Matrix:
            image = self._bending(block)
            image += np.outer(self._shares, on_mean * (self._shares @ block))
            image[nodes] += block[nodes] / weight
            return image

        # With the labels' weight spread into its diagonal, B's square is close to the system.
        pull = np.zeros(len(mass))
        pull[nodes] = np.sqrt(mass.sum() / len(nodes) / weight)
        root = Multigrid(Laplacian(laplacian.graph, laplacian.shift + pull))

        def precondition(block: Matrix) -> Matrix:
            return root.solve(root.solve(block, 0.3, team) * mass[:, None], 0.3, team)

        right = np.zeros((len(mass), targets.shape[1]))
        right[nodes] = targets / weight
        return by_blocks(
            lambda block: conjugate_gradients(normal, precondition, block, 1e-3, team), right, team
        )
