"""Cholesky's factorisation with triangular solves, which NumPy lacks."""

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Matrix

_PANEL = 128


class Cholesky:
    """The lower triangular ``F`` with ``F Fᵀ = matrix``, which is overwritten.

    It works a panel at a time, so each call into BLAS is short and Ctrl-C is heard.
    """

    def __init__(self, matrix: Matrix, team: Team) -> None:
        self._lower = matrix
        self._panels = [slice(start, start + _PANEL) for start in range(0, len(matrix), _PANEL)]
        self._inverses = []
        for panel in self._panels:
            team.checkpoint()
            below, done = slice(panel.start, None), slice(panel.start)
            matrix[below, panel] -= matrix[below, done] @ matrix[panel, done].T
            self._inverses.append(np.linalg.inv(np.linalg.cholesky(matrix[panel, panel])))
            matrix[below, panel] = matrix[below, panel] @ self._inverses[-1].T

    def forward(self, right: Matrix) -> Matrix:
        """Return ``F⁻¹ right``."""
        solution = np.empty(right.shape)
        for panel, inverse in zip(self._panels, self._inverses, strict=True):
            done = slice(panel.start)
            solution[panel] = inverse @ (right[panel] - self._lower[panel, done] @ solution[done])
        return solution

    def backward(self, right: Matrix) -> Matrix:
        """Return ``F⁻ᵀ right``."""
        solution = np.empty(right.shape)
        for panel, inverse in zip(self._panels[::-1], self._inverses[::-1], strict=True):
            done = slice(panel.stop, None)
            known = self._lower[done, panel].T @ solution[done]
            solution[panel] = inverse.T @ (right[panel] - known)
        return solution
