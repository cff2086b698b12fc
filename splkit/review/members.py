"""The half of a review that needs no labels: its members, and which rows are copies."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splkit._estimator.progress import Progress
from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._jit.tiles import LAPLACE, MANHATTAN, RBF, Kernel
from splkit._typing import Indexes, Mask, Reals, Vector
from splkit.data.groups import held_out_groups, observe
from splkit.data.labels import Votes
from splkit.data.scaling import Scaler, learnt_scalers, standard_scaler
from splkit.ensemble.support import Support
from splkit.members.kernel_ridge import unit_scaler
from splkit.members.prepared import PreparedRidge, View
from splkit.members.smoothing import Smoother

_LANDMARKS = 4000
_SMOOTHED_CENTRES, _LAPLACE_CENTRES, _ADDITIVE_CENTRES = 500, 500, 200
_GAMMA = 1.5  # Over the mean squared distance.
_BEND = 0.5  # Rows much shorter than this share of a typical one are not stretched.
_SHARES_DONE = (0.15, 0.4, 0.6, 0.7)  # The progress shown before and after each member.
_TRUST = np.array([0.5, 0.3, 0.2])


class Prepared(NamedTuple):
    """What a review knows of its rows before any label."""

    members: list[PreparedRidge]
    trust: Vector
    """The share of the ensemble that each member has until labels show otherwise."""
    points: Reals
    """The rows in a few dimensions, in which their mean squared distance is 1."""
    copies: Indexes
    """A number that rows share if they are one observation."""
    groups: Indexes
    """A number that rows share if they are held out together."""
    support: Support | None

    @property
    def features(self) -> Reals:
        """Kernel features of every row, whose inner products say how alike two rows are."""
        return self.members[0].features if self.members else self.points


def without_features(n_rows: int, groups: Indexes | None) -> Prepared:
    """Return what is known of rows that have no features: nothing but the caller's groups."""
    rows = np.arange(n_rows)
    groups = rows if groups is None else groups
    return Prepared([], np.empty(0), np.empty((n_rows, 0), np.float32), rows, groups, None)


def prepare(
    X: Features, indicators: Mask | None, groups: Indexes | None, report: Progress, team: Team
) -> Prepared:
    """Prepare a Gaussian kernel on smoothed rows, and the two kernels that suit tables."""
    report("reading the rows", 0)
    observations = observe(X, np.arange(len(X)), np.zeros(len(X), np.int64), merge=True)
    rows, copies = observations.rows, observations.places
    if len(rows) == 1:
        raise ValueError("X has one sample, or its rows are all the same.")
    sample = X[rows[:_LANDMARKS]]

    axes = learnt_scalers(sample, "auto", indicators, team)[-1]
    smoother = Smoother(axes.points(sample, team))
    # The copies are found first, so that their scratch space is free before the features fill it.
    points, one_class = axes.points(X, team), Votes.pooled(copies, np.zeros(len(X), np.int64), 1)
    held_out = held_out_groups(points[rows], observations, one_class, groups, team)[copies]
    points = (points / (np.sqrt(2 * smoother.landmarks.var(axis=0).sum()) or 1)).astype(np.float32)

    smoothed = smoother(smoother.landmarks, team)
    spread = float(np.sqrt(smoothed.var(axis=0).sum())) or 1.0
    # Smoothing shrinks the rows that lie between clusters. Normalising gives back some of that.
    lengths = Scaler(smoothed.mean(axis=0), normalise=True, bend=_BEND * spread)
    gamma = _GAMMA / (2 * float(lengths(smoothed).var(axis=0).sum()) or 1.0)

    columns = standard_scaler("robust", sample, np.ones(len(sample)), indicators) or Scaler()
    by_column = View(columns, None, unit_scaler(columns(sample), np.ones(X.shape[1]), team))
    designs = [
        (View(axes, smoother, lengths), Kernel(RBF, gamma), _SMOOTHED_CENTRES),
        (by_column, Kernel(LAPLACE), _LAPLACE_CENTRES),
        (by_column, Kernel(MANHATTAN), _ADDITIVE_CENTRES),
    ]
    members = [
        PreparedRidge(X, view, kernel, rows[:count], report.part(*shares), team)
        for (view, kernel, count), shares in zip(designs, pairwise(_SHARES_DONE), strict=True)
    ]
    support = Support.fit(sample, indicators, team)
    return Prepared(members, _TRUST, points, copies, held_out, support)
