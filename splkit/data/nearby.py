"""A rough neighbour search in about linear time, which seldom misses a row that is very near."""

import numpy as np

from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix

CELL = 640
"""Among up to this many points, the search is exact."""
_CENTRING_ROWS = 31
_PLACE_BITS = (1 << CELL.bit_length()) - 1


def nearby(points: Matrix, k: int, random: np.random.Generator, team: Team) -> Neighbors:
    """Return each point's ``k`` nearest in its own cell of a random projection tree.

    A cut parts two points with a chance in proportion to their distance, and another call cuts
    elsewhere. ``k`` must be less than the number of points, and than half of ``CELL``.
    """
    found = Neighbors(np.empty((len(points), k)), np.empty((len(points), k), np.int64))

    def search(cell: Indexes) -> None:
        found.squared[cell], places = _nearest(points[cell], k)
        found.nearest[cell] = cell[places]

    team.map(search, _cells(points, np.arange(len(points)), random))
    return found


def _cells(points: Matrix, rows: Indexes, random: np.random.Generator) -> list[Indexes]:
    if (n_cells := -(-len(rows) // CELL)) == 1:
        return [rows]
    cut = len(rows) * (n_cells // 2) // n_cells
    order = np.argpartition(points[rows] @ random.normal(size=points.shape[1]), cut)
    halves = (np.sort(rows[half]) for half in np.split(order, [cut]))
    return [cell for half in halves for cell in _cells(points, half, random)]


def _nearest(points: Matrix, k: int) -> tuple[Matrix, Indexes]:
    # The distances are expanded into products, which lose digits far from the origin.
    some = np.sort(points[:_CENTRING_ROWS], axis=0)
    points = points - some[len(some) // 2]
    norms, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points))
    squared = np.column_stack([points, norms, ones]) @ np.column_stack([-2 * points, ones, norms]).T
    np.fill_diagonal(squared, np.inf)
    # Positive floats sort as their bits do. With the sign cleared and a point's place in the last
    # bits, a plain partition does the work of an argpartition, several times as fast.
    keys = squared.view(np.int64)
    keys &= np.iinfo(np.int64).max - _PLACE_BITS
    keys |= np.arange(len(points))
    keys.partition(k - 1, axis=1)
    keys = np.sort(keys[:, :k], axis=1)
    return (keys & ~_PLACE_BITS).view(np.float64), keys & _PLACE_BITS
