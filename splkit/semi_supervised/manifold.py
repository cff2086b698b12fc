"""The rows as one lens shows them: neighbours, and the graph that they make."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.geometry.density import radii
from splkit.geometry.neighbors import NeighborIndex
from splkit.semi_supervised.laplacian import components, degrees, symmetrised
from splkit.semi_supervised.lenses import Lens

_DECAY = 12.0
_LEAST_MASS = 1e-6
_SAMPLED_ROWS, _RESEMBLANCE = 128, 0.8


@dataclass(frozen=True)
class Manifold:
    """Points, their nearest neighbours, and a graph with a node for each."""

    lens: Lens
    index: NeighborIndex
    neighbors: Neighbors
    graph: Graph

    @classmethod
    def of(
        cls,
        lens: Lens,
        index: NeighborIndex,
        k: int,
        join: Callable[[Neighbors], Graph],
        team: Team,
    ) -> "Manifold":
        """Find ``k`` neighbours of each point, which is a row through the lens, and join them."""
        neighbors = index.search(min(k, len(index.X) - 1), team)
        return cls(lens, index, neighbors, join(neighbors))

    @property
    def points(self) -> Matrix:
        return self.index.X

    @cached_property
    def mass(self) -> Vector:
        """Each node's degree, kept clear of zero."""
        mass = degrees(self.graph)
        return np.maximum(mass, _LEAST_MASS * mass.mean())

    @cached_property
    def components(self) -> Indexes:
        return components(self.graph)

    def resembles(self, other: NeighborIndex, team: Team) -> bool:
        """Say whether another image of the rows gives the first few mostly the same neighbours."""
        ours = self.neighbors.nearest[:_SAMPLED_ROWS]
        theirs = other.search(ours.shape[1] + 1, team, other.X[:_SAMPLED_ROWS])
        shared = (ours[:, :, None] == theirs.nearest[:, None, :]).any(axis=2)
        return bool(shared.mean() >= _RESEMBLANCE)

    def reached_from(self, nodes: Indexes) -> Mask:
        """Find the nodes that some path joins to one of ``nodes``."""
        return np.isin(self.components, self.components[nodes])

    def nearest_reached(self, nodes: Indexes, team: Team) -> Indexes:
        """Return each node itself if ``nodes`` reach it, and otherwise the nearest that they do."""
        reached, nearest = self.reached_from(nodes), np.arange(len(self.points))
        if not reached.all():
            found = NeighborIndex(self.points[reached]).search(1, team, self.points[~reached])
            nearest[~reached] = np.flatnonzero(reached)[found.nearest[:, 0]]
        return nearest


def first(neighbors: Neighbors, k: int) -> Neighbors:
    """Keep the ``k`` nearest of each row's neighbours."""
    return Neighbors(neighbors.squared[:, :k].copy(), neighbors.nearest[:, :k].copy())


def affinities(neighbors: Neighbors) -> Matrix:
    """Weigh each neighbour by a Gaussian whose width follows the distance to the last."""
    last = neighbors.squared[:, -1:]
    return np.exp(-_DECAY * neighbors.squared / np.where(last > 0, last, 1))


def gaussian_graph(neighbors: Neighbors) -> Graph:
    """Join the rows to their neighbours, by the ``affinities`` of both ends."""
    return _graph(neighbors.nearest, affinities(neighbors))


def binary_graph(neighbors: Neighbors) -> Graph:
    """Join two rows, with weight 1, if either is a neighbour of the other."""
    graph = _graph(neighbors.nearest, np.ones(neighbors.nearest.shape))
    return graph._replace(weights=np.ones(len(graph.weights)))


def typical_radius(neighbors: Neighbors) -> float:
    """Return the median distance to the last neighbour."""
    return float(np.median(radii(neighbors)))


def spacing(points: Matrix, k: int, team: Team) -> float:
    """Return the median distance from a point to its ``k``-th neighbour."""
    return typical_radius(NeighborIndex(points).search(min(k, len(points) - 1), team))


def _graph(index: Indexes, weights: Matrix) -> Graph:
    offsets = np.arange(0, index.size + 1, index.shape[1])
    return symmetrised(offsets, index.ravel(), weights.ravel())
