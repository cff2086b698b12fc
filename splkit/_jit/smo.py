"""Sequential minimal optimisation (SMO) of blocks of the SVM dual.

A block is a set of variables few enough for their Gram matrix to fit in the cache. The others
stay fixed, and enter only through the residual. Each step moves weight from a variable ``j`` to
a variable ``i``, chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from typing import Any, NamedTuple

import numpy as np

from splkit._jit.lanes import (
    aligned,
    broadcast,
    filled,
    fma,
    if_greater,
    lane_count,
    lane_numbers,
    largest,
    load,
    maximum,
    store,
)
from splkit._jit.layout import DENSE, Centres, Rows, centres_of
from splkit._jit.policy import compiled, hot
from splkit._jit.tiles import Kernel, fill_tile
from splkit._typing import Indexes, Reals, Vector

_FLATTEST = 1e-12  # The least curvature: equal rows have none, and a sigmoid's can be negative.
_NEAR_BYTES, _FAR_BYTES = 2**18, 2**21  # Centres below, and beyond, the second-level cache.


class Dual(NamedTuple):
    """The variables of a signed SVM dual. A solver updates ``beta`` and ``residual``."""

    index: Indexes
    """The row of data behind each variable."""
    signs: Vector
    lower: Vector
    upper: Vector
    beta: Vector
    residual: Vector
    """``signs - K @ beta``, the objective's negative gradient."""


class _Cache(NamedTuple):
    """The rows of a block's Gram matrix that have been asked for so far."""

    values: Reals
    starts: Indexes
    """Where each variable's row lies in ``values``, or -1."""
    wanted: Indexes
    """Scratch for the data rows that one miss computes."""
    rivals: Reals
    """The last search's best score in each lane, then the variable that had it."""


@compiled
def solve_blocks(
    kernel: Kernel,
    rows: Rows,
    diagonal: Vector,
    dual: Dual,
    bounds: Indexes,
    tol: float,
    steps: Indexes,
    space: Reals,
) -> None:
    """Solve each block ``dual[bounds[b]:bounds[b + 1]]`` until its KKT gap is at most ``tol``.

    ``steps[b]`` holds the block's allowance on entry, and the steps that it took on return.
    ``space`` has room for the padded Gram matrix of any one block.
    """
    for b in range(len(steps)):
        part = slice(bounds[b], bounds[b + 1])
        index, lower, upper, beta = (
            dual.index[part],
            dual.lower[part],
            dual.upper[part],
            dual.beta[part],
        )
        if not len(index):
            steps[b] = 0
            continue
        centres = centres_of(rows, index, kernel.gamma)
        count, size, like = len(index), len(centres.norms), rows.values
        streamed = centres.values.nbytes if rows.layout == DENSE else 0
        prefetched = 1 if streamed < _NEAR_BYTES else 4 if streamed < _FAR_BYTES else 8
        cache = _Cache(
            space,
            np.full(count, -1),
            np.empty(prefetched, np.int64),
            aligned(2 * lane_count(like), like),
        )
        residual, curves = aligned(size, like), aligned(size, like)
        # Added to the residual, these hide the variables that cannot rise, or cannot fall.
        at_top, at_bottom = aligned(size, like), aligned(size, like)
        for k in range(size):
            real = k < count
            residual[k] = dual.residual[bounds[b] + k] if real else 0
            curves[k] = diagonal[index[k]] if real else 0
            at_top[k] = 0 if real and beta[k] < upper[k] else -np.inf
            at_bottom[k] = 0 if real and beta[k] > lower[k] else np.inf

        gram, used, taken = cache.values, 0, 0
        i = _move_and_choose(residual, at_top, curves, 0, 0, 0.0, cache.rivals)
        while taken < steps[b] and at_top[i] == 0:
            if cache.starts[i] < 0:
                used = _fetch(kernel, rows, index, centres, cache, i, used)
            row_i = cache.starts[i]
            j, gap = _choose_partner(residual, at_bottom, curves, gram, row_i, i, cache.rivals)
            if not gap > tol or at_bottom[j]:
                break
            if cache.starts[j] < 0:
                used = _fetch(kernel, rows, index, centres, cache, j, used)
            row_j = cache.starts[j]

            curve = max(gram[row_i + i] + gram[row_j + j] - 2 * gram[row_i + j], _FLATTEST)
            headroom, legroom = upper[i] - beta[i], beta[j] - lower[j]
            step = min((residual[i] - residual[j]) / curve, headroom, legroom)
            beta[i] = upper[i] if step == headroom else min(beta[i] + step, upper[i])
            beta[j] = lower[j] if step == legroom else max(beta[j] - step, lower[j])
            for k in (i, j):
                at_top[k] = 0 if beta[k] < upper[k] else -np.inf
                at_bottom[k] = 0 if beta[k] > lower[k] else np.inf
            i = _move_and_choose(residual, at_top, gram, row_i, row_j, step, cache.rivals)
            taken += 1

        for k in range(count):
            dual.residual[bounds[b] + k] = residual[k]
        steps[b] = taken


@hot
def _move_and_choose(
    residual: Reals, at_top: Reals, gram: Reals, row_i: int, row_j: int, step: float, rivals: Reals
) -> int:
    """Apply a step to the residual, and return the variable that most wants to rise."""
    best, where = filled(gram, -np.inf), filled(gram, 0.0)
    for k in range(0, len(residual), lane_count(gram)):
        moved = fma(step, load(gram, row_j + k) - load(gram, row_i + k), load(residual, k))
        store(residual, k, moved)
        score = moved + load(at_top, k)
        best, where = maximum(score, best), if_greater(score, best, k, where)
    return _winner(best, where, rivals)


@hot
def _choose_partner(
    residual: Reals,
    at_bottom: Reals,
    diagonal: Reals,
    gram: Reals,
    row_i: int,
    i: int,
    rivals: Reals,
) -> tuple[int, float]:
    """Return the variable whose fall, against ``i``'s rise, gains most; and the KKT gap."""
    best = where = gap = filled(gram, 0.0)
    top, own = broadcast(residual, i), broadcast(diagonal, i)
    for k in range(0, len(residual), lane_count(gram)):
        slope = maximum(top - (load(residual, k) + load(at_bottom, k)), 0.0)
        curve = maximum(fma(load(gram, row_i + k), -2.0, load(diagonal, k) + own), _FLATTEST)
        gain = slope * slope / curve
        best, where = maximum(gain, best), if_greater(gain, best, k, where)
        gap = maximum(slope, gap)
    return _winner(best, where, rivals), largest(gap)


@hot
def _winner(best: Any, where: Any, rivals: Reals) -> int:
    """Finish an argmax from each lane's best score and the load that it came from."""
    variables = where + lane_numbers(rivals)
    store(rivals, 0, best)
    store(rivals, lane_count(rivals), variables)
    return int(largest(if_greater(filled(best, largest(best)), best, 0.0, variables)))


@hot
def _fetch(
    kernel: Kernel,
    rows: Rows,
    index: Indexes,
    centres: Centres,
    cache: _Cache,
    variable: int,
    used: int,
) -> int:
    """Compute a variable's Gram row, and return how much of the cache is now in use.

    Streaming large centres from memory costs more than the arithmetic, so the same pass also
    computes rows for the runners-up of the last search, which are likely to be asked for soon.
    """
    size, lanes, count = len(centres.norms), lane_count(cache.rivals), 0
    while variable >= 0:
        cache.starts[variable] = used + count * size
        cache.wanted[count] = index[variable]
        count += 1
        variable, best = -1, -np.inf
        for lane in range(lanes if count < len(cache.wanted) else 0):
            score, rival = cache.rivals[lane], int(cache.rivals[lanes + lane])
            if score > best and score != 0 and cache.starts[rival] < 0:
                variable, best = rival, score
    fill_tile(kernel, rows, cache.wanted[:count], centres, 0, size, cache.values[used:], size)
    return used + count * size
