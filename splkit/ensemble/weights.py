"""Several fitted functions as one, each weighted by how well it predicts and separates."""

from dataclasses import dataclass, replace

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.graph.neighbors import Manifold
from splkit.members.base import Problem, Scorer
from splkit.semi_supervised.survey import Member

_SAMPLED_ROWS, _FEWEST_UNLABELLED = 1000, 30
_ERRORS_DOUBT = 1.4
_ONE_BLOCK = 16
_LEAST_BLUR, _BLUR_POWER, _FADING_LABELS = 0.01, 1.5, 30
_CUT_ROWS, _CUT_NEIGHBORS = 20_000, 10
_THINNEST_CUT, _THICKER = 0.02, 1.5


@dataclass(frozen=True)
class Committee:
    """A weighted mean of scorers, each of which sees the rows through one manifold's lens."""

    views: list[int]
    scorers: list[Scorer]
    votes: Vector

    @property
    def scores(self) -> Matrix:
        """The scores of the training points."""
        return self.mean([scorer.scores for scorer in self.scorers])

    @property
    def left_out(self) -> Matrix:
        """The scores of labelled nodes when their labels are hidden, or NaN."""
        return self.mean([scorer.left_out for scorer in self.scorers])

    def leader_alone(self) -> "Committee":
        """Give the first scorer, which follows the main graph, every vote."""
        return replace(self, votes=np.eye(len(self.votes))[0])

    def misses_valley(self, offsets: Vector, manifold: Manifold, problem: Problem) -> bool:
        """Say whether the first scorer's classes barely touch, and the shifted mean's do more.

        It has then found a gap between clusters, which tells more than a few labels can. But the
        labels have a veto: the clusters may be a table's categories, or have swallowed a class.
        """
        leader, joint = self.scorers[0], (self.scores + offsets).argmax(axis=1)
        own, least = _count_errors([leader.left_out, self.left_out], problem)
        classes = leader.scores.argmax(axis=1)
        return bool(
            own <= least + np.sqrt(least + 1)
            and np.bincount(classes, minlength=len(offsets)).all()
            and _cut(classes, manifold) < min(_THINNEST_CUT, _cut(joint, manifold) / _THICKER)
        )

    def extend(self, X: Matrix, manifolds: list[Manifold], team: Team) -> Matrix:
        """Score new rows, each by itself."""
        return self.mean(self.opinions(X, manifolds, team))

    def opinions(self, X: Matrix, manifolds: list[Manifold], team: Team) -> list[Matrix]:
        """Return each scorer's scores of new rows."""
        seen = {}
        for view in set(self.views):
            manifold = manifolds[view]
            points, k = manifold.lens(X, team), manifold.neighbors.nearest.shape[1]
            seen[view] = points, manifold.index.search(k, team, points)
        pairs = zip(self.views, self.scorers, strict=True)
        return [scorer.extend(*seen[view], team) for view, scorer in pairs]

    def mean(self, scores: list[Matrix]) -> Matrix:
        """Combine a matrix from each scorer."""
        return np.sum([vote * each for vote, each in zip(self.votes, scores, strict=True)], axis=0)


def fit_committee(
    manifolds: list[Manifold], members: list[Member], problem: Problem, team: Team
) -> Committee:
    """Fit every member. A node that no label reaches takes the scores of the nearest that is."""
    centred = problem._replace(targets=problem.targets - 1 / problem.targets.shape[1])
    stand_ins = [manifold.nearest_reached(problem.nodes, team) for manifold in manifolds]
    # With more labels each member can use the team itself, and would stall another's BLAS calls.
    at_once = None if len(problem.nodes) <= _ONE_BLOCK else 1
    scorers = team.map(
        lambda each: each.space.fit(centred, team).copying(stand_ins[each.view]), members, at_once
    )

    errors = _count_errors([scorer.left_out for scorer in scorers], problem)
    # A count of errors is uncertain by about its square root.
    votes = np.exp((errors.min() - errors) / np.sqrt(errors.min() + 1) / _ERRORS_DOUBT)
    # Clusters tell most while labels are few. Labelled rows would feign them, being fitted closely.
    unlabelled = np.delete(np.arange(len(scorers[0].scores)), problem.nodes)[:_SAMPLED_ROWS]
    if len(unlabelled) >= _FEWEST_UNLABELLED:
        blurs = np.array([_blur(scorer.scores[unlabelled]) for scorer in scorers])
        votes /= (blurs + _LEAST_BLUR) ** (_BLUR_POWER / (1 + len(problem.nodes) / _FADING_LABELS))
    return Committee([member.view for member in members], scorers, votes / votes.sum())


def testable(problem: Problem, left_out: Matrix) -> Mask:
    """Find the labels that were hidden in a trial, and whose class had another to learn from."""
    classes = problem.targets.argmax(axis=1)
    return ~np.isnan(left_out[:, 0]) & (np.bincount(classes)[classes] > 1)


def _count_errors(left_outs: list[Matrix], problem: Problem) -> Indexes:
    """Count each function's wrong left-out scores, among the labels that all were tried on."""
    tried = testable(problem, np.sum(left_outs, axis=0))
    truth = problem.targets[tried].argmax(axis=1)
    return np.array([np.sum(each[tried].argmax(axis=1) != truth) for each in left_outs])


def _blur(scores: Matrix) -> float:
    """Return the share of the scores' variance that lies within the classes that they give.

    It is near zero for a function that has found clusters, and needs no label to be hidden.
    """
    centred = scores - scores.mean(axis=0)
    members = scores.argmax(axis=1) == np.arange(scores.shape[1])[:, None]
    between = ((members @ centred) ** 2).sum(axis=1) @ (1 / np.maximum(members.sum(axis=1), 1))
    return 1 - between / (np.sum(centred**2) or 1)


def _cut(classes: Indexes, manifold: Manifold) -> float:
    """Return how often near points differ in class, over how often any two do."""
    near = classes[manifold.neighbors.nearest[:_CUT_ROWS, :_CUT_NEIGHBORS]]
    shares = np.bincount(classes) / len(classes)
    crossings = np.count_nonzero(near != classes[: len(near), None]) + 1
    return float(crossings / near.size / max(1 - float(shares @ shares), 1 / near.size))
