"""Find *clumps* of near-duplicates, by the gaps that they leave in lists of nearest neighbours."""

from collections.abc import Callable

import numpy as np

from splkit._estimator.numerics import in_parts
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix
from splkit.geometry.density import spacing

_THINNING, _FEWEST_SAMPLED, _SAMPLED_ROWS = 64, 32, 3000
# The largest radius of a clump, as a share of the spacing of a thin sample. The first applies
# when a neighbour list shows a gap at the clump's edge, and the second when the clump fills it.
_WIDEST_SEEN, _WIDEST_UNSEEN = 1 / 4, 1 / 25
# At a gap the distance at least doubles, and by so much that its log-probability is under -12.
_LEAST_GAP, _LEAST_SURPRISE = 2.0, 12.0
_WIDEST_SPAN = 0.15  # In deviations. A table's category also stands apart, but is not a point.
_LEAST_SAVING = 0.005  # Of the points. Merging fewer is not worth another search.
# A few tight groups may well be the data's clusters. So among fewer groups than this, a clump must
# be tighter, by the square of their number over this one.
_MANY_CLUMPS = 21
FEWEST_NEIGHBORS = 4  # The gaps' usual size is estimated from the last three in each list.


def find_clumps(scalings: list[Matrix], neighbors: Neighbors, team: Team) -> Indexes | None:
    """Number the groups of points that should count as one, or return None if hardly any should.

    ``scalings`` holds the same rows as each scaler maps them. The ``neighbors`` of the first find
    the clumps, and the others must agree that their points are close.
    """
    (first, *others), (n_points, k) = scalings, neighbors.nearest.shape
    leaders, sample = clump_leaders(
        neighbors, lambda some: spacing(first[some], 2, team), _WIDEST_SEEN, _LEAST_SURPRISE, team
    )
    if not len(led := np.flatnonzero(leaders != np.arange(n_points))):
        return None
    spans = np.abs(first[led] - first[leaders[led]]).max(axis=1)
    strays = spans > _WIDEST_SPAN * first[sample].std(axis=0).max()
    for points in others:
        distances = np.linalg.norm(points[led] - points[leaders[led]], axis=1)
        strays |= distances > _WIDEST_SEEN * spacing(points[sample], 2, team)
    leaders[led[strays]] = led[strays]
    groups = np.unique(leaders, return_inverse=True)[1]
    return groups if k < groups.max() < (1 - _LEAST_SAVING) * n_points - 1 else None


def clump_leaders(
    neighbors: Neighbors,
    spacing_of: Callable[[Indexes], float],
    widest: float,
    surprise: float,
    team: Team,
) -> tuple[Indexes, Indexes]:
    """Return the first point of each point's clump, and a thin sample of the points.

    A clump's radius is under ``widest`` times that sample's spacing, and the gap around it has a
    chance under ``exp(−surprise)``. One that is larger than a neighbour list may come out as
    several, to be joined in another round. ``spacing_of`` gives some points' median distance to
    their second nearest.
    """
    squared, nearest = neighbors
    (n_points, k), alone = nearest.shape, np.arange(len(nearest))
    if k < FEWEST_NEIGHBORS:
        return alone, alone
    gaps = _gaps(squared, surprise, team)
    # Two points of one clump would make the sample's spacing the clump's own.
    apart = np.flatnonzero(_leaders(gaps, nearest[:, :-1]) == alone)
    if len(apart) < 3:  # They would have no second nearest.
        return alone, alone
    sample = apart[: max(n_points // _THINNING, _FEWEST_SAMPLED)]
    usual = spacing_of(sample) * min(len(apart) / _MANY_CLUMPS, 1) ** 2
    edges = np.column_stack(
        [
            gaps & (squared[:, :-1] < (widest * usual) ** 2),
            squared[:, -1] < (_WIDEST_UNSEEN * usual) ** 2,
        ]
    )
    return _leaders(edges, nearest), sample


def _leaders(edges: Mask, nearest: Indexes) -> Indexes:
    """Return the first point of each point's clump, which ends at the last edge in its list."""
    clumped, leaders = np.flatnonzero(edges.any(axis=1)), np.arange(len(edges))
    inside = np.logical_or.accumulate(edges[clumped, ::-1], axis=1)[:, ::-1]
    leaders[clumped] = np.where(inside, nearest[clumped], len(edges)).min(axis=1)
    return np.minimum(leaders, np.arange(len(edges)))


def _gaps(squared: Matrix, surprise: float, team: Team) -> Mask:
    """Find the neighbours after which the distance jumps by more than chance would have it.

    Among points spread evenly in ``m`` dimensions, neighbour ``j + 1`` is ``t`` times as far as
    neighbour ``j`` with probability ``t ** (−j m)``.
    """
    ranks = np.arange(1, squared.shape[1])
    logs = np.log(np.maximum(squared[:_SAMPLED_ROWS], np.finfo(float).tiny)) / 2
    # So j log t is exponential with mean 1 / m. Late jumps are the least disturbed by clumps.
    mean = np.clip(np.median((np.diff(logs, axis=1) * ranks)[:, -3:].mean(axis=1)), 0.01, 1)
    shrink = np.maximum(np.exp(surprise * mean / ranks), _LEAST_GAP) ** -2
    return in_parts(
        lambda part: squared[part, :-1] < shrink * squared[part, 1:], squared.shape, team
    )
