"""Merge repeated rows, and take statistics that respect the rows' weights."""

from typing import NamedTuple

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.scans import confirm_repeats, fill_hashes, fill_moments
from splkit._typing import Indexes, Vector
from splkit.geometry.encoding import plain


class Distinct(NamedTuple):
    """The distinct rows of some data, sorted by class and then in a scrambled order.

    The order depends on the rows' values alone. So shuffling the data, or trading repeats for
    weights, changes nothing that is computed from it, and any stride through it is a fair sample.
    """

    members: Indexes
    """Every row that was kept, with equal rows side by side."""
    starts: Indexes
    """Where each run of equal rows starts in ``members``."""

    @property
    def index(self) -> Indexes:  # type: ignore[override]
        """One row of each run."""
        return self.members[self.starts]

    @property
    def counts(self) -> Indexes:
        """The length of each run."""
        return np.diff(self.starts, append=len(self.members))

    def total(self, values: Vector) -> Vector:
        """Sum a value per row over each run."""
        return np.add.reduceat(values[self.members], self.starts)

    def runs(self, n_rows: int) -> Indexes:
        """Return the run that each row is in, or -1 if it was not kept."""
        runs = np.full(n_rows, -1)
        runs[self.members] = np.repeat(np.arange(len(self.starts)), self.counts)
        return runs


def distinct_rows(X: Features, kept: Indexes, codes: Indexes | None = None) -> Distinct:
    """Group the rows ``kept`` that have equal features and, if given, equal class codes."""
    rows, keys = plain(X).rows(X), np.empty(len(kept), np.uint64)
    fill_hashes(rows, kept, keys)
    if codes is not None:
        bits = int(codes.max()).bit_length() or 1
        keys = keys >> np.uint64(bits) | codes[kept].astype(np.uint64) << np.uint64(64 - bits)
    order = keys.argsort()
    members, keys = kept[order], keys[order]
    repeats = keys[1:] == keys[:-1]
    if not repeats.any():
        return Distinct(members, np.arange(len(members)))
    confirm_repeats(rows, members, repeats)
    return Distinct(members, np.flatnonzero(np.append(True, ~repeats)))


def moments(X: Features, index: Indexes, weights: Vector) -> tuple[Vector, Vector]:
    """Return the weighted mean and variance of each column of ``X[index]``."""
    shares, width = weights / weights.sum(), X.shape[1]
    if isinstance(X, Csr):
        X = X[index]
        shares = shares[X.owners()]
        mean = np.bincount(X.columns, shares * X.values, width).astype(np.float64)
        zeros = np.maximum(1 - np.bincount(X.columns, shares, width), 0)
        spread = np.bincount(X.columns, shares * (X.values - mean[X.columns]) ** 2, width)
        return mean, spread + zeros * mean**2
    mean, variance = np.zeros(width), np.zeros(width)
    fill_moments(X, index, shares, mean, variance)
    return mean, variance
