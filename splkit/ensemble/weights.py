"""Average fitted members, each weighted by how well it predicts and separates the classes."""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from splkit._estimator.stored import Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.graph.neighbors import NeighborGraph
from splkit.members.base import Fit, Function, Member, Targets

_SAMPLED_ROWS, _FEWEST_UNLABELLED = 1000, 30
_ERRORS_DOUBT = 1.4
_ONE_BLOCK = 16
_LEAST_BLUR, _BLUR_POWER, _FADING_LABELS = 0.01, 1.5, 30
_CUT_ROWS, _CUT_NEIGHBORS = 20_000, 10
_THINNEST_CUT, _THICKER = 0.02, 1.5
_MOST_MEMBERS = 16  # In a file. Each may cost a copy of the rows.
Weights: TypeAlias = Annotated[Vector, Shape("n_weights"), Within(-1e6, 1e6)]


@stored("ensemble")
@dataclass(frozen=True)
class Ensemble:
    """A weighted sum of fitted members, with a weight for each of their outputs."""

    functions: Annotated[list[Function], Within(1, _MOST_MEMBERS)]
    weights: Weights

    def __call__(self, X: Any, team: Team) -> Matrix:
        return weighted_sum(self.weights, self.outputs(X, team))

    @property
    def n_outputs(self) -> int:
        return 1

    def outputs(self, X: Any, team: Team) -> Matrix:
        """Return the members' scores, in an array of shape (outputs, rows, classes)."""
        return stacked([function(X, team) for function in self.functions])

    def _check_loaded(self) -> None:
        n_outputs = sum(function.n_outputs for function in self.functions)
        require(len(self.weights) == n_outputs, "weights", "be one for each output")


def stacked(scores: list[Matrix]) -> Matrix:
    """Join members' scores, each a matrix or a stack of them, into one stack."""
    return np.concatenate([each if each.ndim == 3 else each[None] for each in scores])


def weighted_sum(weights: Vector, outputs: Iterable[Matrix]) -> Matrix:
    """Combine a matrix from each output. A row's bits do not depend on the other rows."""
    return functools.reduce(operator.add, map(operator.mul, weights, outputs))


def fit_members(members: list[Member], targets: Targets, team: Team) -> list[Fit]:
    """Fit every member, side by side while the labels are few."""
    # With more labels each member can use the team itself, and would stall another's BLAS calls.
    at_once = None if len(targets.rows) <= _ONE_BLOCK else 1
    return team.map(lambda member: member.fit(targets, team), members, at_once)


def ensemble_weights(fits: list[Fit], targets: Targets) -> Vector:
    """Weigh fitted members by their held-out errors, and by how tight their clusters are."""
    errors = _count_errors([fit.held_out for fit in fits], targets)
    # A count of errors is uncertain by about its square root.
    weights = np.exp((errors.min() - errors) / np.sqrt(errors.min() + 1) / _ERRORS_DOUBT)
    # With few labels, held-out errors are too noisy to rank the members, so we also favour those
    # whose scores cluster. Labelled rows are left out, because every member fits them tightly.
    unlabelled = np.delete(np.arange(len(fits[0].scores)), targets.rows)[:_SAMPLED_ROWS]
    if len(unlabelled) >= _FEWEST_UNLABELLED:
        blurs = np.array([_blur(fit.scores[unlabelled]) for fit in fits])
        weights /= (blurs + _LEAST_BLUR) ** (_BLUR_POWER / (1 + len(targets.rows) / _FADING_LABELS))
    return weights / weights.sum()


def average(fits: list[Fit], weights: Vector) -> Fit:
    """Return the weighted mean of fitted members. Its function is an ``Ensemble``."""
    functions, held_out, scores = map(list, zip(*fits, strict=True))
    ensemble = Ensemble(functions, weights)
    return Fit(ensemble, weighted_sum(weights, held_out), weighted_sum(weights, scores))


def misses_valley(
    leader: Fit, mean: Fit, offsets: Vector, graph: NeighborGraph, targets: Targets
) -> bool:
    """Say whether the leader's classes barely touch in the graph, and the shifted mean's do more.

    The leader has then found a gap between clusters, which tells more than a few labels can. It
    must still err little and keep every class, since the clusters may be a table's categories.
    """
    own, least = _count_errors([leader.held_out, mean.held_out], targets)
    classes, joint = leader.scores.argmax(axis=1), (mean.scores + offsets).argmax(axis=1)
    return bool(
        own <= least + np.sqrt(least + 1)
        and np.bincount(classes, minlength=len(offsets)).all()
        and _cut(classes, graph) < min(_THINNEST_CUT, _cut(joint, graph) / _THICKER)
    )


def testable(targets: Targets, held_out: Matrix) -> Mask:
    """Find the labels that were held out, and whose class had another to learn from."""
    classes = targets.shares.argmax(axis=1)
    return ~np.isnan(held_out[:, 0]) & (np.bincount(classes)[classes] > 1)


def _count_errors(held_outs: list[Matrix], targets: Targets) -> Indexes:
    """Count each member's wrong held-out scores, among the labels that all were tried on."""
    tried = testable(targets, np.sum(held_outs, axis=0))
    truth = targets.shares[tried].argmax(axis=1)
    return np.array([np.sum(each[tried].argmax(axis=1) != truth) for each in held_outs])


def _blur(scores: Matrix) -> float:
    """Return the share of the scores' variance that lies within the classes that they give.

    It is near zero for a function that has found clusters, and needs no label to be hidden.
    """
    centred = scores - scores.mean(axis=0)
    members = scores.argmax(axis=1) == np.arange(scores.shape[1])[:, None]
    between = ((members @ centred) ** 2).sum(axis=1) @ (1 / np.maximum(members.sum(axis=1), 1))
    return 1 - between / (np.sum(centred**2) or 1)


def _cut(classes: Indexes, graph: NeighborGraph) -> float:
    """Return how often near points differ in class, over how often any two do."""
    near = classes[graph.nearest[:_CUT_ROWS, :_CUT_NEIGHBORS]]
    shares = np.bincount(classes) / len(classes)
    crossings = np.count_nonzero(near != classes[: len(near), None]) + 1
    return float(crossings / near.size / max(1 - float(shares @ shares), 1 / near.size))
