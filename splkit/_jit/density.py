"""Nearest neighbours, the density that they imply, and the widths that density sets."""

import numpy as np

from splkit._jit.lanes import aligned
from splkit._jit.layout import Centres, Rows
from splkit._jit.policy import compiled, inner
from splkit._jit.tiles import SQUARED_DISTANCE, TILE_ROWS, Kernel, fill_tile, tile_span
from splkit._typing import Indexes, Matrix, Vector


@compiled
def fill_neighbors(
    rows: Rows,
    index: Indexes,
    centres: Centres,
    count: int,
    skip_self: bool,
    squared: Matrix,
    neighbors: Indexes,
) -> None:
    """List the nearest of ``count`` centres for each of ``rows[index]``; ties go to the first.

    ``squared`` holds infinities on entry, and squared distances, nearest first, on return.
    """
    kernel, span = Kernel(SQUARED_DISTANCE, 1.0, 0.0, 1), tile_span(rows, centres)
    tile = aligned(TILE_ROWS * span, squared)
    for top in range(0, len(index), TILE_ROWS):
        some = index[top : top + TILE_ROWS]
        for start in range(0, count, span):
            stop = min(start + span, count)
            fill_tile(kernel, rows, some, centres, start, stop, tile, span)
            for r, row in enumerate(some):
                nearest, names, distances = squared[top + r], neighbors[top + r], tile[r * span :]
                for c in range(stop - start):
                    place = len(nearest) - 1
                    if distances[c] < nearest[place] and not (skip_self and start + c == row):
                        while place and distances[c] < nearest[place - 1]:
                            nearest[place], names[place] = nearest[place - 1], names[place - 1]
                            place -= 1
                        nearest[place], names[place] = distances[c], start + c


@compiled
def fill_count_density(neighbors: Indexes, density: Vector) -> None:
    """Write each row's degree in the symmetrised neighbour graph, over the mean degree."""
    n, k = neighbors.shape
    density[:] = k
    for i in range(n):
        for j in neighbors[i]:
            mutual = False
            for other in neighbors[j]:
                mutual |= other == i
            density[j] += not mutual
    _scale_to_mean_one(density)


@compiled
def fill_distance_density(radii: Vector, density: Vector) -> None:
    """Write the inverse of each row's neighbourhood radius, over the mean of those inverses."""
    for i in range(len(radii)):
        density[i] = 1 / radii[i]
    _scale_to_mean_one(density)


@compiled
def fill_widths(density: Vector, scale: float, widths: Vector) -> None:
    """Write ``scale / density``."""
    for i in range(len(density)):
        widths[i] = scale / density[i]


@inner
def _scale_to_mean_one(values: Vector) -> None:
    mean = np.mean(values)
    for i in range(len(values)):
        values[i] /= mean
