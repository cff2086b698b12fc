"""Exact nearest neighbours: prune with boxes, screen with the engine, settle in float64.

Up to ``LEAF`` nearby queries walk the tree together. Each has a *reach*, a squared distance
that its last neighbour cannot exceed however the screening was rounded. Whatever lies within
reach goes on a shortlist, and only what is still within reach later is measured exactly. So
the result depends on neither the tree nor the screen's precision.
"""

from typing import NamedTuple

import numpy as np

from splkit._jit.kdtree import LEAF, Tree
from splkit._jit.lanes import (
    aligned,
    at_most,
    broadcast,
    filled,
    fma,
    if_greater,
    lane_count,
    load,
    lowest_bit,
    maximum,
    padded,
    store,
    total,
)
from splkit._jit.layout import Centres, Rows
from splkit._jit.policy import compiled, hot, inner
from splkit._jit.tiles import SQUARED_DISTANCE, Kernel, fill_tile
from splkit._typing import Indexes, Matrix, Reals, Vector

_SHORTLIST = 4 * LEAF
_DEEPEST = 64
_UNDERFLOW = 1e-36


class Neighbors(NamedTuple):
    """Each row's nearest points, nearest first. Ties go to the lower index."""

    squared: Matrix
    """Squared distances."""
    nearest: Indexes


class Queries(NamedTuple):
    """The rows to search for, in the three forms that the three steps read."""

    sketches: Matrix
    screened: Rows
    exact: Matrix


class Points(NamedTuple):
    """The rows to search among. ``screened`` is in the tree's order."""

    tree: Tree
    screened: Centres
    exact: Matrix


@compiled
def fill_neighbors(
    queries: Queries, order: Indexes, points: Points, slack: float, skip: int, found: Neighbors
) -> None:
    """Search for ``queries[order]``. ``found`` holds infinite distances on entry.

    A screened squared distance ``d`` from ``x`` must be right to within ``slack (d + |x|²)``.
    ``skip`` is 1 if the queries are the points, and so must not find themselves.
    """
    for start in range(0, len(order), LEAF):
        _search(queries, order[start : start + LEAF], points, slack, skip, found)


@inner
def _search(
    queries: Queries, group: Indexes, points: Points, slack: float, skip: int, found: Neighbors
) -> None:
    tree, rows, like = points.tree, queries.screened, queries.screened.values
    kernel, rank = Kernel(SQUARED_DISTANCE, 1.0, 0.0, 1), found.nearest.shape[1] + skip
    sketch, reach = np.zeros(queries.sketches.shape[1] * LEAF), np.full(LEAF, -1.0)
    # Each query's least screened distances, in order, after a zero that no distance displaces.
    least = np.full((len(group), 1 + padded(rank, like)), np.inf, like.dtype)
    for slot, row in enumerate(group):
        reach[slot], least[slot, 0] = np.inf, 0
        for axis, coordinate in enumerate(queries.sketches[row]):
            sketch[axis * LEAF + slot] = coordinate
    listed, lengths = np.empty((LEAF, _SHORTLIST), np.int64), np.zeros(LEAF, np.int64)
    screened, tile = np.empty((LEAF, _SHORTLIST), like.dtype), aligned(LEAF * LEAF, like)
    slots, active = np.empty(LEAF, np.int64), np.empty(LEAF, np.int64)

    def settle(slot: int) -> None:
        row = group[slot]
        for place in range(lengths[slot]):
            point = listed[slot, place]
            if screened[slot, place] <= reach[slot] and not (skip and point == row):
                distance = _squared_distance(queries.exact[row], points.exact[point])
                _insert_neighbor(found.squared[row], found.nearest[row], distance, point)
        lengths[slot] = 0

    stack, depth = np.zeros(_DEEPEST, np.int64), 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        interested = _within_reach(sketch, reach, tree.low[node], tree.high[node])
        if interested and stop - start > LEAF:
            axis, left = tree.axes[node], 2 * node + 1
            on_right = sketch[axis * LEAF + len(group) // 2] > tree.high[left, axis]
            stack[depth], stack[depth + 1] = left + 1 - on_right, left + on_right
            depth += 2
        elif interested:
            count = 0
            while interested:
                slots[count] = lowest_bit(interested)
                active[count] = group[slots[count]]
                interested &= interested - 1
                count += 1
            fill_tile(kernel, rows, active[:count], points.screened, start, stop, tile, LEAF)
            for r in range(count):
                slot = slots[r]
                close = _all_at_most(tile, r * LEAF, stop - start, reach[slot])
                if not close:
                    continue
                while close:
                    place = lowest_bit(close)
                    close &= close - 1
                    listed[slot, lengths[slot]] = tree.order[start + place]
                    screened[slot, lengths[slot]] = tile[r * LEAF + place]
                    lengths[slot] += 1
                    _insert_sorted(least[slot], tile[r * LEAF + place])
                last = least[slot, rank]
                reach[slot] = last + 3 * slack * (last + rows.norms[active[r]]) + _UNDERFLOW
                if lengths[slot] > _SHORTLIST - LEAF:
                    settle(slot)
    for slot in range(len(group)):
        settle(slot)


@hot
def _within_reach(sketch: Vector, reach: Vector, low: Vector, high: Vector) -> int:
    """Return a bit for each query whose reach touches a box."""
    bits = 0
    for first in range(0, LEAF, lane_count(reach)):
        squared = filled(reach, 0.0)
        for axis in range(len(low)):
            x = load(sketch, axis * LEAF + first)
            gap = maximum(maximum(broadcast(low, axis) - x, x - broadcast(high, axis)), 0.0)
            squared = fma(gap, gap, squared)
        bits |= at_most(squared, load(reach, first)) << first
    return bits


@hot
def _all_at_most(values: Reals, start: int, count: int, limit: float) -> int:
    """Return a bit for each of ``count`` values that does not exceed a limit."""
    bits = 0
    for first in range(0, count, lane_count(values)):
        bits |= at_most(load(values, start + first), limit) << first
    return bits if count == LEAF else bits & ((1 << count) - 1)


@hot
def _insert_sorted(values: Reals, new: float) -> None:
    """Insert without a branch: each place takes the new value, clamped to its old neighbours."""
    for start in range(len(values) - lane_count(values), 0, -lane_count(values)):
        old, raised = load(values, start), maximum(load(values, start - 1), new)
        store(values, start, if_greater(raised, old, old, raised))


@hot
def _insert_neighbor(squared: Vector, index: Indexes, distance: float, point: int) -> None:
    place = len(index)
    while place and (distance, point) < (squared[place - 1], index[place - 1]):
        place -= 1
        if place + 1 < len(index):
            squared[place + 1], index[place + 1] = squared[place], index[place]
    if place < len(index):
        squared[place], index[place] = distance, point


@hot
def _squared_distance(x: Vector, z: Vector) -> float:
    whole, distance = len(x) - len(x) % lane_count(x), 0.0
    if whole:
        running = filled(x, 0.0)
        for start in range(0, whole, lane_count(x)):
            gap = load(x, start) - load(z, start)
            running = fma(gap, gap, running)
        distance = total(running)
    for column in range(whole, len(x)):
        distance += (x[column] - z[column]) ** 2
    return distance
