"""One-vs-one training: a dual for each pair of classes.

Pair ``(i, j)``, with ``i < j``, is positive for class ``i``. Coefficients are held as LIBSVM holds
them, in a ``(classes - 1, rows)`` matrix: a row's column lists its pairs with each other class.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splkit._estimator.sparse import ranges
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.basis import entry_cost
from splkit.svm.dual import Dual, certificates, cold, rebox, signed_decisions
from splkit.svm.solver import Solver

_LARGE_PAIR, _BATCH_ROWS = 2048, 12_000  # Smaller pairs are solved many to a call.
_WORTH_THREADS = 2e6  # Nanoseconds for the pairs' whole Gram matrices, of which a part is needed.


class Problem(NamedTuple):
    """Training rows, sorted by class."""

    index: Indexes  # type: ignore[assignment]
    sizes: Indexes
    """The number of rows in each class."""
    costs: Vector


class Solution(NamedTuple):
    """The coefficient matrix, and the rest with one entry per pair."""

    coefficients: Matrix
    gaps: Vector
    intercepts: Vector
    objectives: Vector
    steps: Indexes


@functools.cache
def pairs(n_classes: int) -> tuple[Indexes, Indexes]:
    """Return the first and the second class of every pair."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


@functools.cache
def pairs_of_each_class(n_classes: int) -> Indexes:
    """Return the pair that each row of the coefficient matrix feeds, for each class."""
    first, second = pairs(n_classes)
    numbers = np.empty((n_classes, n_classes - 1), np.int64)
    numbers[first, second - 1] = numbers[second, first] = np.arange(len(first))
    return numbers


def members(sizes: Indexes, numbers: Indexes) -> tuple[tuple[Indexes, Indexes], Vector]:
    """Return the places in the coefficient matrix, and the signs, of some pairs' variables."""
    first, second = (classes[numbers] for classes in pairs(len(sizes)))
    sides = np.array([first, second]).T.ravel()
    opponents = np.array([second - 1, first]).T.ravel()
    counts = sizes[sides]
    signs = np.repeat(1.0 - 2 * (np.arange(len(sides)) % 2), counts)
    return (np.repeat(opponents, counts), ranges((np.cumsum(sizes) - sizes)[sides], counts)), signs


class Batch(NamedTuple):
    """Some pairs' duals, laid end to end."""

    numbers: Indexes
    places: tuple[Indexes, Indexes]
    """Where the variables lie in the coefficient matrix."""
    dual: Dual
    bounds: Indexes


class PairSolver:
    """Solves every pair's dual, on as many threads as the cache has room for."""

    def __init__(self, solver: Solver, problem: Problem) -> None:
        first, second = pairs(len(problem.sizes))
        self._problem, self._lengths = problem, problem.sizes[first] + problem.sizes[second]
        self._solver, self._at_once, self._numbers = solver, 1, [np.zeros(1, np.int64)]
        if len(first) > 1:
            self._solver, self._at_once = _share_cache(solver, self._lengths)
            self._numbers = _batches(self._lengths)
        self._kept: dict[int, Batch] = {}

    def solve(self, guess: Matrix | None = None) -> Solution:
        """Solve the problem once, starting from a coefficient matrix if one is given."""

        def solve(number: int) -> tuple[Batch, Indexes]:
            batch = self._cold(number)
            start = None if guess is None else guess[batch.places]
            return batch, self._solver.solve(batch.dual, batch.bounds, start)

        return self._solve_each(solve)

    def resolve(self, costs: Vector) -> tuple[Solution, Matrix]:
        """Solve under new costs, from where the last such call ended.

        Also returns each row's signed decision in each of its pairs, laid out like coefficients.
        """
        margins = np.empty((len(self._problem.sizes) - 1, len(costs)))

        def solve(number: int) -> tuple[Batch, Indexes]:
            batch = self._kept[number] = self._kept.get(number) or self._cold(number)
            guess = rebox(batch.dual, costs[batch.places[1]])
            steps = self._solver.solve(batch.dual, batch.bounds, guess)
            margins[batch.places] = signed_decisions(batch.dual, batch.bounds)
            return batch, steps

        return self._solve_each(solve), margins

    def _cold(self, number: int) -> Batch:
        numbers, (index, sizes, costs) = self._numbers[number], self._problem
        places, signs = members(sizes, numbers)
        bounds = np.zeros(len(numbers) + 1, np.int64)
        np.cumsum(self._lengths[numbers], out=bounds[1:])
        return Batch(numbers, places, cold(index[places[1]], signs, costs[places[1]]), bounds)

    def _solve_each(self, solve: Callable[[int], tuple[Batch, Indexes]]) -> Solution:
        coefficients = np.zeros((len(self._problem.sizes) - 1, len(self._problem.index)))
        findings, steps = np.empty((3, len(self._lengths))), np.empty_like(self._lengths)

        def record(number: int) -> None:
            (numbers, places, dual, bounds), taken = solve(number)
            coefficients[places], steps[numbers] = dual.beta, taken
            findings[:, numbers] = certificates(dual, bounds).T
            if len(self._numbers) > 1:
                self._solver.report(f"solved batch {number + 1} of {len(self._numbers)}")

        self._solver.team.map(record, range(len(self._numbers)), self._at_once)
        return Solution(coefficients, findings[0], findings[1], findings[2], steps)


def _batches(lengths: Indexes) -> list[Indexes]:
    """Group the pairs, longest first so that the threads finish together."""
    order = np.argsort(-lengths, kind="stable")
    batch = np.cumsum(np.where(lengths < _LARGE_PAIR, lengths, _BATCH_ROWS)[order]) // _BATCH_ROWS
    return np.split(order, np.flatnonzero(np.diff(batch)) + 1)


def _share_cache(solver: Solver, lengths: Indexes) -> tuple[Solver, int]:
    """Return a solver for one of several threads, and how many of those the cache has room for.

    The block size may not depend on the number of threads, or the result's bits would.
    """
    shared, rows = dataclasses.replace(solver, cache_size=solver.cache_size / 2), solver.gram.double
    if (lengths**2).sum() * entry_cost(rows) < _WORTH_THREADS:
        return shared, 1
    block = min(int(lengths.max()), shared.block_size(rows))
    return shared, max(2, int(min(solver.cache_size * 2**20 / (8 * block**2), len(lengths))))
