"""Which rows are one observation, and which must be held out together.

A copy of a row among the training rows would confirm its label, right or wrong. So exact copies,
such as oversampling makes, count once. Near-copies, and the rows of a group that the caller names,
are held out together.
"""

from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.labels import as_labels, is_missing, sort_classes
from splkit._estimator.sparse import Csr, Features, densified
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix
from splkit.data.clumps import FEWEST_NEIGHBORS, clump_leaders
from splkit.data.labels import Votes
from splkit.data.nearby import CELL, nearby
from splkit.geometry.density import typical_radius
from splkit.geometry.distinct import Distinct, distinct_rows

_SAMPLED_ROWS = 256
_SLACK = 30.0  # Columns that depend on one another make rows coincide this much more often.
_SKETCH_WIDTH, _NEIGHBORS, _MOST_ROUNDS = 32, 20, 5
_FEW_COPIES = 0.02  # Of the rows. Another round would find only a fraction as many.
# Holding out a row that is no copy does little harm, so these are laxer than for merging rows.
_WIDEST_CLUMP, _LEAST_SURPRISE = 0.5, 5.0


class Observations(NamedTuple):
    """The independent rows of some data, in a scrambled order that their values alone decide.

    The first few are a fair sample, and differ from one another as far as the data allows.
    """

    rows: Indexes
    """A row that stands for each."""
    places: Indexes
    """The observation that each row became, or -1 if it was not kept."""
    groups: Indexes
    """A number that observations share if they are copies of one another."""


def observe(X: Features, kept: Indexes, codes: Indexes, merge: bool) -> Observations:
    """Sort the rows ``kept`` into observations. Unless ``merge``, every row is one.

    Where the features are discrete, rows also coincide by chance. Those were labelled one by one,
    and new rows will repeat them too, so equal rows make as many observations as chance explains.
    """
    distinct = distinct_rows(X, kept)
    sets, counts = np.repeat(np.arange(len(distinct.starts)), distinct.counts), distinct.counts
    members = distinct.members[np.lexsort((codes[distinct.members], sets))]
    parts = 1 + np.round(_share_by_chance(X, distinct) * (counts - 1)).astype(np.int64)
    ranks = np.arange(len(sets)) - distinct.starts[sets]
    groups = (np.cumsum(parts) - parts)[sets] + ranks % parts[sets]  # Each set is dealt round.
    places = np.full(len(X), -1)
    places[members] = groups if merge else np.arange(len(members))
    first = np.unique(places[members], return_index=True)[1]
    if len(first) > len(counts):
        order = _interleaved(sets[first])
        first, places[members] = first[order], np.argsort(order)[places[members]]
    return Observations(members[first], places, groups[first])


def held_out_groups(
    X: Features, observations: Observations, votes: Votes, given: Any, team: Team
) -> Indexes:
    """Return each observation's group: its copies, its near-copies, and the ``given`` group.

    ``X`` has a row for each observation. Copies that lie in several given groups join the first,
    because joining those groups could chain all the rows into one.
    """
    groups = _with_near_copies(X, observations.groups, votes, team)
    if given is None:
        return groups
    kept = np.flatnonzero(observations.places >= 0)
    codes = group_codes(given, len(observations.places))[kept]
    if codes.min() == codes.max():
        raise ValueError("groups has only one group, so no row could be held out.")
    return least_group(groups[observations.places[kept]], codes, groups.max() + 1)[groups]


def least_group(places: Indexes, codes: Indexes, n_places: int) -> Indexes:
    """Return the least group code of the rows in each place. An empty place gets the greatest."""
    least = np.full(n_places, codes.max())
    np.minimum.at(least, places, codes)
    return least


def group_codes(groups: Any, n_rows: int) -> Indexes:
    """Number a caller's groups. A row with a gap there is a group of its own."""
    names = as_labels(groups, n_rows, "groups")
    known, codes = ~is_missing(names), n_rows + np.arange(n_rows)
    codes[known] = sort_classes(names[known], "groups")[1]
    return codes


def _interleaved(sets: Indexes) -> Indexes:
    """Order observations so that one of each set of equal ones comes first, and then the rest."""
    shuffled = np.random.default_rng(0).permutation(len(sets))
    places = np.unique(sets[shuffled], return_index=True)[1]
    return np.append(shuffled[places], np.delete(shuffled, places))


def _share_by_chance(X: Features, distinct: Distinct) -> float:
    """Estimate the share of the equal pairs of rows that independent draws would also give."""
    counts, n_rows = distinct.counts, len(distinct.members)
    if len(counts) == n_rows:
        return 0.0
    size = min(n_rows, _SAMPLED_ROWS)
    sample = X[distinct.members[np.arange(size) * n_rows // size]]
    if isinstance(sample, Csr):
        used, columns = np.unique(sample.columns, return_inverse=True)
        sample = Csr(sample.values, columns.astype(np.int32), sample.offsets, len(used))
    ordered, places = np.sort(densified(sample), axis=0), np.arange(size)[:, None]
    is_first = np.vstack([np.ones_like(ordered[:1], bool), ordered[1:] != ordered[:-1]])
    earlier_equals = places - np.maximum.accumulate(is_first * places, axis=0)
    expected = np.prod(2 * earlier_equals.sum(axis=0) / (size * (size - 1)))
    return min(1.0, _SLACK * float(expected) * n_rows * (n_rows - 1) / float(counts @ (counts - 1)))


def _with_near_copies(X: Features, groups: Indexes, votes: Votes, team: Team) -> Indexes:
    """Join the groups that clump together, as augmented rows do.

    A clump that holds most of a class is that class, and not a set of copies.
    """
    points, joined, class_sizes = _sketch(X), groups, votes.totals()
    distinct = distinct_rows(points, np.arange(len(points)))
    # Equal rows that ``observe`` left apart are independent, and stay so.
    runs = groups[distinct.members], distinct.starts
    is_whole = np.minimum.reduceat(*runs) == np.maximum.reduceat(*runs)
    rows, random = distinct.index[is_whole], np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        if len(rows) <= FEWEST_NEIGHBORS:
            break
        leaders = _leaders(points[rows], random, team)
        merged = np.arange(len(points))
        merged[joined[rows]] = joined[rows[leaders]]
        joined, sizes = merged[joined], np.bincount(leaders)
        rows = rows[np.flatnonzero(sizes)]
        # A clump comes out in pieces if it fills a list, or if the search cuts through it.
        may_be_cut = len(leaders) > CELL and len(rows) < (1 - _FEW_COPIES) * len(leaders)
        if not (may_be_cut or sizes.max() >= _NEIGHBORS // 2):
            break
    clumps, codes, counts, _ = Votes.pooled(joined[votes.rows], votes.codes, votes.n_classes)
    is_copies = np.ones(len(points), bool)
    is_copies[clumps[2 * counts > class_sizes[codes]]] = False
    return np.where(is_copies[joined], joined, len(points) + groups)


def _leaders(points: Matrix, random: np.random.Generator, team: Team) -> Indexes:
    """Return the point that leads each point's clump."""

    def spacing(some: Indexes) -> float:
        return typical_radius(nearby(points[some], 2, random, team))

    # Among few points, a long list would show the gap around a class instead.
    k = min(max(len(points) // 3, FEWEST_NEIGHBORS), _NEIGHBORS)
    neighbors = nearby(points, k, random, team)
    leaders = clump_leaders(neighbors, spacing, _WIDEST_CLUMP, _LEAST_SURPRISE, team)[0]
    while (leaders[leaders] != leaders).any():  # A leader may have a leader of its own.
        leaders = leaders[leaders]
    return leaders


def _sketch(X: Features) -> Matrix:
    """Add the columns into a few, with random signs. That roughly keeps the distances."""
    if X.shape[1] <= _SKETCH_WIDTH:
        return densified(X)
    random, sums = np.random.default_rng(0), np.zeros((len(X), _SKETCH_WIDTH))
    if isinstance(X, Csr):
        used, places = np.unique(X.columns, return_inverse=True)
        signed = X.values * random.choice([-1.0, 1.0], len(used))[places]
        np.add.at(sums, (X.owners(), places % _SKETCH_WIDTH), signed)
        return sums
    for start in range(0, X.shape[1], _SKETCH_WIDTH):
        block = X[:, start : start + _SKETCH_WIDTH]
        sums[:, : block.shape[1]] += block * random.choice([-1.0, 1.0], block.shape[1])
    return sums
