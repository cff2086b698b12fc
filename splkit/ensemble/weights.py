"""Fitted members, and their weighted sum."""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from splkit._estimator.stored import Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.members.base import Fit, Function, Member, Targets

_MOST_LABELS_IN_PARALLEL = 16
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
    at_once = None if len(targets.rows) <= _MOST_LABELS_IN_PARALLEL else 1
    return team.map(lambda member: member.fit(targets, team), members, at_once)
