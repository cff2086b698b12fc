"""Graphs over the rows, and their Laplacians."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from splkit._jit.graphs import Graph, Smoother, fill_product, fill_roots, fill_sums, gather_edges
from splkit._jit.lanes import CACHE_LINE, aligned
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals, Vector

Operator = Callable[[Reals], Reals]

_NODES_WORTH_SHARING = 1000


def symmetrised(offsets: Indexes, targets: Indexes, weights: Vector) -> Graph:
    """Return the graph ``A + Aᵀ``, given the rows of a sparse square matrix ``A``."""
    nodes, size = np.arange(len(offsets) - 1), len(targets)
    # The rows of A, and then those of Aᵀ: merging each with its twin adds them.
    both = _room(2 * len(nodes), 2 * size)
    both.targets[:size], both.weights[:size] = targets, weights
    backward = Graph(both.offsets[len(nodes) :], both.targets[size:], both.weights[size:])
    gather_edges(offsets, both.targets, both.weights, nodes, backward)
    both.offsets[len(nodes) :] += size
    both.offsets[: len(nodes)] = offsets[:-1]
    return merged(both, np.append(nodes, nodes))


def merged(graph: Graph, groups: Indexes) -> Graph:
    """Make a node of each group, and drop the nodes of group -1. A directed graph is reversed."""
    result = _room(groups.max() + 1, len(graph.targets))
    gather_edges(*graph, groups, result)
    for array in (result.targets, result.weights):
        array.resize(result.offsets[-1], refcheck=False)  # Shrinks without a copy.
    return result


def _room(n_nodes: int, n_edges: int) -> Graph:
    return Graph(np.zeros(n_nodes + 1, np.int64), np.empty(n_edges, np.int32), np.empty(n_edges))


def components(graph: Graph, strongest_only: bool = False) -> Indexes:
    """Number the connected components; if asked, those that each node's heaviest edge makes."""
    nodes = np.arange(len(graph.offsets) - 1)
    roots = nodes.copy()
    fill_roots(graph, strongest_only, roots)
    return (np.cumsum(roots == nodes) - 1)[roots]


def sources(graph: Graph) -> Indexes:
    """Return the node that each stored edge leaves."""
    return np.repeat(np.arange(len(graph.offsets) - 1), np.diff(graph.offsets))


def degrees(graph: Graph) -> Vector:
    """Return the total weight of each node's edges."""
    return _sums(graph)[0]


def _sums(graph: Graph) -> tuple[Vector, Indexes]:
    sums = np.empty(len(graph.offsets) - 1), np.empty(len(graph.offsets) - 1, np.int64)
    fill_sums(graph, *sums)
    return sums


@dataclass(frozen=True)
class Laplacian:
    """The matrix ``diag(degrees + shift) − W`` of a graph with weights ``W``."""

    graph: Graph
    shift: Vector

    @classmethod
    def with_diagonal(cls, graph: Graph, diagonal: Vector | float) -> "Laplacian":
        return cls(graph, diagonal - degrees(graph))

    def __call__(self, block: Reals) -> Reals:
        """Multiply a block: a matrix whose rows each fill a cache line."""
        product = blank_block(len(block), block.dtype)
        fill_product(self.graph, self.shift, block, product)
        return product

    def smoother(self) -> Smoother:
        """Prepare for sweeps, and group each node with its strongest neighbour."""
        weights, middles = _sums(self.graph)
        groups = components(self.graph, strongest_only=True)
        return Smoother(self.graph, middles, 1 / (weights + self.shift), groups)


def blank_block(n_nodes: int, dtype: Any) -> Reals:
    """Allocate a block without filling it."""
    like = np.empty(0, dtype)
    return aligned(n_nodes * CACHE_LINE // like.itemsize, like).reshape(n_nodes, -1)


def by_blocks(task: Operator, matrix: Reals, team: Team, dtype: Any = np.float32) -> Matrix:
    """Map a matrix's columns a block at a time. The last block is padded with zeros."""
    result, step = np.empty(matrix.shape), CACHE_LINE // np.dtype(dtype).itemsize

    def fill(start: int) -> None:
        columns, block = matrix[:, start : start + step], blank_block(len(matrix), dtype)
        width = columns.shape[1]
        block[:, :width], block[:, width:] = columns, 0
        result[:, start : start + width] = task(block)[:, :width]

    shared = len(matrix) > _NODES_WORTH_SHARING
    team.map(fill, range(0, matrix.shape[1], step), None if shared else 1)
    return result
