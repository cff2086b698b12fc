"""Let a batch of new rows inform one another, while the training rows keep their scores."""

import numpy as np

from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Matrix
from splkit.geometry.neighbors import NeighborIndex
from splkit.semi_supervised.laplacian import Laplacian, by_blocks, degrees, merged
from splkit.semi_supervised.manifold import Manifold, gaussian_graph
from splkit.semi_supervised.multigrid import Multigrid

_ANCHOR = 0.03
_TOLERANCE = 1e-3


def join_batch(manifold: Manifold, X: Matrix, team: Team) -> Neighbors:
    """Return the neighbours of the training points and then of the new rows, among them all."""
    points = np.vstack([manifold.points, manifold.lens(X, team)])
    return NeighborIndex(points).search(manifold.neighbors.nearest.shape[1], team)


def settle_batch(neighbors: Neighbors, known: Matrix, guesses: Matrix, team: Team) -> Matrix:
    """Make each new row's scores a weighted mean of its guess and all its neighbours' scores."""
    graph, n_known = gaussian_graph(neighbors), len(known)
    mass = degrees(graph)[n_known:]
    # With the new rows at zero, the Laplacian's product is minus the pull of the known ones.
    padded = np.vstack([known, np.zeros_like(guesses)])
    pull = -by_blocks(Laplacian.with_diagonal(graph, 0.0), padded, team)[n_known:]
    among = merged(graph, np.maximum(np.arange(len(padded)) - n_known, -1))
    solver = Multigrid(Laplacian(among, (1 + _ANCHOR) * mass - degrees(among)))
    right = pull + _ANCHOR * mass[:, None] * guesses
    return by_blocks(lambda block: solver.solve(block, _TOLERANCE, team), right, team)
