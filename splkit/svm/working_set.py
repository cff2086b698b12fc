"""Choose which of a dual's variables to optimise next."""

import numpy as np

from splkit._jit.smo import Dual
from splkit._typing import Mask, Vector
from splkit.svm.dual import Certificate

# The fit time is flat in each of these, over a factor of two either way.
_REACH = 0.2  # A variable this share of the gap from violating may yet move.
_MOST_FREE = 0.75
_LEAST_EXTREME = 0.1


class Candidates:
    """A dual's variables, ranked by how much they want to move."""

    def __init__(self, dual: Dual, certificate: Certificate) -> None:
        pull = dual.residual - certificate.intercept
        may_rise, may_fall = dual.beta < dual.upper, dual.beta > dual.lower
        self._dual, self._free = dual, may_rise & may_fall
        self._up, self._down = np.where(may_rise, pull, -np.inf), np.where(may_fall, -pull, -np.inf)
        self._urge = np.maximum(self._up, self._down)
        self.live: Mask = self._urge > -_REACH * certificate.gap
        """The variables that are free, violate the KKT conditions, or nearly do."""
        self.live[[self._up.argmax(), self._down.argmax()]] = True

    def best(self, size: int, turn: int) -> Mask:
        """Pick ``size`` variables, among them the two that set the gap.

        The free variables come first: without them a working set fights the rest of the dual,
        and convergence is ten times slower. Where there are too many, they take turns.
        """
        if self._dual.beta.any():
            priority, first = self._urge.copy(), self._urge.max() + 1
            free = np.flatnonzero(self._free)
            priority[free[_scatter(len(free), turn) * len(free) < _MOST_FREE * size]] = first
            extreme = int(_LEAST_EXTREME * size)
            for urge in (self._up, self._down):
                strongest = np.argpartition(urge, -extreme - 1)[-extreme - 1 :]
                priority[strongest[urge[strongest] > -np.inf]] = 2 * first
        else:  # Nothing is known yet, and a fair sample gives the best first model.
            priority = np.where(self.live, _scatter(len(self.live), turn), -1)
        priority[[self._up.argmax(), self._down.argmax()]] = np.inf
        chosen = np.zeros(len(priority), dtype=bool)
        chosen[np.argpartition(priority, -size)[-size:]] = True
        return chosen


def _scatter(count: int, turn: int) -> Vector:
    """Return numbers in [0, 1) that look random, but depend only on the turn."""
    return np.random.default_rng(turn).random(count)
