"""The rows as one lens shows them: neighbours, and the graph that they make."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Reals, Vector
from splkit.data.scaling import Lens
from splkit.geometry.density import radii
from splkit.geometry.neighbors import NeighborIndex
from splkit.graph.laplacian import (
    Operator,
    blank_block,
    components,
    degrees,
    merged,
    symmetrised,
)

_DECAY = 12.0
_LEAST_MASS = 1e-6


@dataclass(frozen=True)
class Image:
    """The points that a lens makes of the rows, and their nearest neighbours."""

    lens: Lens
    index: NeighborIndex
    neighbors: Neighbors

    @classmethod
    def of(cls, rows: Matrix, lens: Lens, k: int, team: Team) -> "Image":
        index = NeighborIndex(lens(rows, team))
        return cls(lens, index, index.search(min(k, len(rows) - 1), team))

    @property
    def points(self) -> Matrix:
        return self.index.X

    def among(self, kept: Indexes, team: Team) -> "Image":
        """Drop the other points, and search again only for those that lose a neighbour."""
        places, index = np.full(len(self.points), -1), NeighborIndex(self.points[kept])
        places[kept] = np.arange(len(kept))
        neighbors = Neighbors(self.neighbors.squared[kept], places[self.neighbors.nearest[kept]])
        index.search_again(neighbors, neighbors.nearest.min(axis=1) < 0, team)
        return Image(self.lens, index, neighbors)

    def joined(self, edges: Graph | Callable[[Neighbors], Graph]) -> "Manifold":
        """Add a graph: one on the points, or the one that a rule makes of the neighbours."""
        (squared, nearest), order = self.neighbors, self.index.order
        places = _inverse(order)
        if isinstance(edges, Graph):
            graph = merged(edges, places)
        else:
            graph = edges(Neighbors(squared.take(order, 0), places.take(nearest.take(order, 0))))
        return Manifold(self.lens, self.index, self.neighbors, order, graph)


@dataclass(frozen=True)
class Manifold(Image):
    """An image with a graph. Its nodes are numbered so that neighbours lie close in memory."""

    order: Indexes
    """The point that each node is."""
    graph: Graph

    @cached_property
    def places(self) -> Indexes:
        """The node that each point is."""
        return _inverse(self.order)

    @cached_property
    def mass(self) -> Vector:
        """Each node's degree, kept clear of zero."""
        mass = degrees(self.graph)
        return np.maximum(mass, _LEAST_MASS * mass.mean())

    @cached_property
    def components(self) -> Indexes:
        """The connected component of each point."""
        return components(self.graph)[self.places]

    def on_points(self, operator: Operator) -> Operator:
        """Adapt an operator on the nodes to blocks with a row for each point."""

        def multiply(block: Reals) -> Reals:
            ordered = np.take(block, self.order, 0, blank_block(len(block), block.dtype), "clip")
            return operator(ordered).take(self.places, 0)

        return multiply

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

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def first(neighbors: Neighbors, k: int) -> Neighbors:
    """Keep the ``k`` nearest of each row's neighbours."""
    squared, nearest = neighbors
    return Neighbors(np.ascontiguousarray(squared[:, :k]), np.ascontiguousarray(nearest[:, :k]))


def affinities(neighbors: Neighbors) -> Matrix:
    """Weigh each neighbour by a Gaussian whose width follows the distance to the last."""
    last = neighbors.squared[:, -1:]
    exponents = neighbors.squared / np.where(last > 0, last, 1)
    exponents *= -_DECAY
    return np.exp(exponents, out=exponents)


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


def _inverse(order: Indexes) -> Indexes:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places
