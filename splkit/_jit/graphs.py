"""Weighted graphs: building them, and the sweeps that solve their linear systems.

A *block* is a matrix with a row for each node and exactly ``lane_count`` columns, so one pass
over the edges serves that many right-hand sides.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from splkit._jit.lanes import broadcast, filled, fma, lane_count, load, store
from splkit._jit.policy import compiled, hot
from splkit._typing import Indexes, Matrix, Vector


class Graph(NamedTuple):
    """Node ``i`` is joined to ``targets[offsets[i]:offsets[i + 1]]``, in rising order.

    Each edge is stored at both ends, with the same positive weight. There are no loops.
    """

    offsets: Indexes
    targets: NDArray[np.int32]
    weights: Vector


@compiled
def gather_edges(
    offsets: Indexes, targets: NDArray[np.int32], weights: Vector, groups: Indexes, graph: Graph
) -> None:
    """Fill ``graph`` with the edges that arrive at each group, summed by the group they leave.

    The input is in a graph's form, but may be directed and unsorted. Loops, zero weights and
    nodes of group -1 are dropped. ``graph`` has room for every edge, and zero offsets.
    """
    n_groups = len(graph.offsets) - 1
    # Visiting the sources group by group leaves each list sorted, with its repeats adjacent.
    first, following = np.full(n_groups, -1), np.empty(len(groups), np.int64)
    starts = np.zeros(n_groups + 1, np.int64)
    for node, group in enumerate(groups):
        if group >= 0:
            following[node], first[group] = first[group], node
            for edge in range(offsets[node], offsets[node + 1]):
                starts[groups[targets[edge]] + 1] += groups[targets[edge]] >= 0
    for group in range(n_groups):
        starts[group + 1] += starts[group]
    ends = starts.copy()
    for source in range(n_groups):
        node = first[source]
        while node >= 0:
            for edge in range(offsets[node], offsets[node + 1]):
                target = groups[targets[edge]]
                if target >= 0 and target != source and weights[edge] > 0:
                    end = ends[target]
                    if end > starts[target] and graph.targets[end - 1] == source:
                        graph.weights[end - 1] += weights[edge]
                    else:
                        graph.targets[end], graph.weights[end] = source, weights[edge]
                        ends[target] += 1
            node = following[node]
    size = 0
    for group in range(n_groups):
        for edge in range(starts[group], ends[group]):
            graph.targets[size], graph.weights[size] = graph.targets[edge], graph.weights[edge]
            size += 1
        graph.offsets[group + 1] = size


@compiled
def fill_roots(graph: Graph, strongest_only: bool, roots: Indexes) -> None:
    """Name each node's connected component by its first node. ``roots`` is 0, 1, 2, ... on entry.

    If ``strongest_only``, a node is joined by its heaviest edge alone.
    """
    for node in range(len(roots)):
        start, stop = graph.offsets[node], graph.offsets[node + 1]
        if strongest_only and start < stop:
            for edge in range(start + 1, stop):
                if graph.weights[edge] > graph.weights[start]:
                    start = edge
            stop = start + 1
        for edge in range(start, stop):
            one, other = _root(roots, node), _root(roots, np.int64(graph.targets[edge]))
            roots[max(one, other)] = min(one, other)
    for node in range(len(roots)):
        roots[node] = roots[roots[node]]


@hot
def _root(parents: Indexes, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@hot
def _neighbor_sum(graph: Graph, start: int, stop: int, block: Matrix) -> Any:
    running = filled(block, 0.0)
    for edge in range(start, stop):
        row = load(block, graph.targets[np.uint64(edge)] * lane_count(block))
        running = fma(broadcast(graph.weights, edge), row, running)
    return running


@hot
def _first_later(graph: Graph, node: int) -> int:
    """Return where a node's edges to later nodes start."""
    edge = graph.offsets[node]
    for each in range(edge, graph.offsets[node + 1]):
        edge += graph.targets[np.uint64(each)] < node
    return edge


@compiled
def fill_product(graph: Graph, diagonal: Vector, block: Matrix, product: Matrix) -> None:
    """Write ``(diag(diagonal) − W) @ block``."""
    for node in range(len(diagonal)):
        here = node * lane_count(block)
        pulled = _neighbor_sum(graph, graph.offsets[node], graph.offsets[node + 1], block)
        store(product, here, load(block, here) * diagonal[node] - pulled)


@compiled
def sweep_down(
    graph: Graph, diagonal: Vector, groups: Indexes, right: Matrix, guess: Matrix, coarse: Matrix
) -> None:
    """Make a first guess by a Gauss–Seidel sweep, and add each group's residual to ``coarse``."""
    lanes = lane_count(right)
    for node in range(len(diagonal)):
        pulled = _neighbor_sum(graph, graph.offsets[node], _first_later(graph, node), guess)
        store(guess, node * lanes, (load(right, node * lanes) + pulled) * (1 / diagonal[node]))
    for node, group in enumerate(groups):
        # The sweep balanced everything but the pull of later nodes, which were still zero.
        residual = _neighbor_sum(graph, _first_later(graph, node), graph.offsets[node + 1], guess)
        store(coarse, group * lanes, load(coarse, group * lanes) + residual)


@compiled
def sweep_up(
    graph: Graph, diagonal: Vector, groups: Indexes, right: Matrix, guess: Matrix, coarse: Matrix
) -> None:
    """Add each group's correction to the guess, and sweep it in the opposite direction."""
    lanes = lane_count(right)
    for node, group in enumerate(groups):
        store(guess, node * lanes, load(guess, node * lanes) + load(coarse, group * lanes))
    for node in range(len(diagonal) - 1, -1, -1):
        pulled = _neighbor_sum(graph, graph.offsets[node], graph.offsets[node + 1], guess)
        store(guess, node * lanes, (load(right, node * lanes) + pulled) * (1 / diagonal[node]))


@compiled
def fill_dots(one: Matrix, other: Matrix, dots: Vector) -> None:
    """Write the dot product of each pair of columns."""
    running = filled(one, 0.0)
    for start in range(0, one.size, lane_count(one)):
        running = fma(load(one, start), load(other, start), running)
    store(dots, 0, running)


@compiled
def add_scaled(block: Matrix, scales: Vector, step: Matrix) -> None:
    """Add ``step * scales`` to a block."""
    for start in range(0, block.size, lane_count(block)):
        store(block, start, fma(load(step, start), load(scales, 0), load(block, start)))
