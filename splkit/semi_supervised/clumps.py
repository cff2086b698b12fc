"""Near-duplicates. They fill one another's neighbour lists, and so cut themselves off the graph."""

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix
from splkit.semi_supervised.manifold import Manifold, spacing

_THINNING, _FEWEST_SAMPLED = 64, 32
# A clump's radius, as a share of the spacing of a thin sample: when its edge shows, and when not.
_WIDEST_SEEN, _WIDEST_UNSEEN = 1 / 3, 1 / 20
_LEAST_GAP, _LEAST_SURPRISE = 2.0, 12.0
_LEAST_SAVING = 0.005


def find_clumps(manifold: Manifold, team: Team) -> Indexes | None:
    """Number the groups of points that should count as one, or return None if hardly any should.

    A clump larger than a neighbour list may come out as several, to be joined in another round.
    """
    (squared, nearest), points = manifold.neighbors, manifold.points
    n_points, k = nearest.shape
    if n_points < 2 * _FEWEST_SAMPLED or k < 4:
        return None
    distances = np.sqrt(squared)
    usual = spacing(points[: max(n_points // _THINNING, _FEWEST_SAMPLED)], 1, team)
    edges = np.column_stack(
        [
            _gaps(distances) & (distances[:, :-1] < _WIDEST_SEEN * usual),
            distances[:, -1] < _WIDEST_UNSEEN * usual,
        ]
    )
    clumped, leaders = np.flatnonzero(edges.any(axis=1)), np.arange(n_points)
    inside = np.logical_or.accumulate(edges[clumped, ::-1], axis=1)[:, ::-1]
    leaders[clumped] = np.minimum(clumped, np.where(inside, nearest[clumped], n_points).min(axis=1))
    groups = np.unique(leaders, return_inverse=True)[1]
    return groups if k < groups.max() < (1 - _LEAST_SAVING) * n_points - 1 else None


def _gaps(distances: Matrix) -> Mask:
    """Find the neighbours after which the distance jumps by more than chance would have it.

    Among points spread evenly in ``m`` dimensions, neighbour ``j + 1`` is ``t`` times as far as
    neighbour ``j`` with probability ``t ** (−j m)``.
    """
    jumps = np.diff(np.log(np.maximum(distances, np.finfo(float).tiny)), axis=1)
    surprises = jumps * np.arange(1, distances.shape[1])
    # So a surprise is exponential with mean 1 / m. Late ones are the least disturbed by clumps.
    dimension = 1 / np.clip(np.median(surprises[:, -3:].mean(axis=1)), 0.01, 1)
    return (jumps > np.log(_LEAST_GAP)) & (dimension * surprises > _LEAST_SURPRISE)
