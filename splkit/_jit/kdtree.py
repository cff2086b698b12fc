"""A k-d tree whose leaves are whole tiles of the kernel engine."""

from typing import NamedTuple

import numpy as np

from splkit._jit.policy import compiled, hot
from splkit._typing import Indexes, Matrix, Vector

LEAF = 64
"""Rows in every leaf but the last. One integer has a bit for each."""
_SAMPLED_ROWS = 32


class Tree(NamedTuple):
    """Node ``i`` holds ``order[spans[i, 0]:spans[i, 1]]``, and has children 2i + 1 and 2i + 2."""

    order: Indexes
    spans: Indexes
    axes: Indexes
    """The coordinate that a node is split on."""
    low: Matrix
    high: Matrix
    """With ``low``, the corners of the box round a node's points."""


def grow_tree(points: Matrix) -> Tree:
    """Halve the points again and again, each time along the coordinate that varies most."""
    n_nodes = 2 << ((len(points) - 1) // LEAF).bit_length()
    low, high = (np.full((n_nodes, points.shape[1]), corner) for corner in (np.inf, -np.inf))
    spans, axes = np.zeros((n_nodes, 2), np.int64), np.zeros(n_nodes, np.int64)
    spans[0, 1] = len(points)
    tree = Tree(np.arange(len(points)), spans, axes, low, high)
    _split_nodes(points, tree, np.empty(len(points)))
    return tree


@compiled
def _split_nodes(points: Matrix, tree: Tree, keys: Vector) -> None:
    order, spans, axes, low, high = tree
    for node in range(len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        if stop - start > LEAF:
            axes[node] = _widest_axis(points, order[start:stop])
            for place in range(start, stop):
                keys[place] = points[order[place], axes[node]]
            middle = start + (stop - start + LEAF - 1) // LEAF // 2 * LEAF
            _partition(keys, order, start, stop - 1, middle)
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, middle
            spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, stop
        else:
            for row in order[start:stop]:
                _widen(low[node], high[node], points[row], points[row])
    for node in range(len(spans) - 1, 0, -1):
        _widen(low[(node - 1) // 2], high[(node - 1) // 2], low[node], high[node])


@hot
def _widen(low: Vector, high: Vector, other_low: Vector, other_high: Vector) -> None:
    for axis in range(len(low)):
        low[axis], high[axis] = min(low[axis], other_low[axis]), max(high[axis], other_high[axis])


@hot
def _widest_axis(points: Matrix, members: Indexes) -> int:
    # Absolute differences, where squares would let one outlier choose the axis.
    step, widest, most = len(members) // _SAMPLED_ROWS, 0, 0.0
    for axis in range(points.shape[1]):
        spread = 0.0
        for place in range(0, len(members) // 2, step):
            spread += abs(points[members[place], axis] - points[members[-1 - place], axis])
        if spread > most:
            widest, most = axis, spread
    return widest


@hot
def _partition(keys: Vector, order: Indexes, first: int, last: int, middle: int) -> None:
    """Hoare's selection: afterwards no key before ``middle`` exceeds a key from there on."""
    while first < last:
        pivot, left, right = keys[middle], first, last
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right] = keys[right], keys[left]
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right
