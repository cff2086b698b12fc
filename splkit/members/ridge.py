"""The closed form that every model here reduces to: ridge regression on whitened features.

A penalty ``aᵀGa`` with ``G = F Fᵀ`` becomes ``|w|²`` for ``w = Fᵀa``. The labelled rows' basis
values ``SK`` then become the features ``Φ = SKF⁻ᵀ``.
"""

from typing import NamedTuple

import numpy as np

from splkit._typing import Matrix, Vector

_FREEDOM = 0.5
SMOOTHING = 0.3
"""The relative strength for smooth members, which ignore the graph."""


class Strength(NamedTuple):
    """The objective ``|Φw + b − T|² + λ (|w|² + b² / freedom)``. No freedom means no ``b``."""

    weight: float = 1.0
    """λ."""
    freedom: float = 0.0

    @classmethod
    def relative(cls, smoothing: float, features: Matrix) -> "Strength":
        """Measure both terms against the variance of the features, whose scale is arbitrary."""
        size = np.einsum("ij,ij", features, features) / len(features)
        centre = features.mean(axis=0)
        variance = max(size - centre @ centre, 1e-10 * size) or 1.0
        return cls(smoothing * variance, _FREEDOM * variance)


class Ridge(NamedTuple):
    """A solution, with a column for each class."""

    weights: Matrix
    intercept: Vector
    held_out: Matrix
    """What each labelled row would have scored, had its label been hidden."""


def solve_ridge(features: Matrix, targets: Matrix, strength: Strength) -> Ridge:
    """Minimise the objective, through the smaller of the two Gram matrices."""
    (n_labels, width), (weight, freedom) = features.shape, strength
    if n_labels <= width:
        inverse = np.linalg.inv(features @ features.T + freedom + weight * np.eye(n_labels))
        duals = inverse @ targets
        held_out = targets - duals / inverse.diagonal()[:, None]
        return Ridge(features.T @ duals, freedom * duals.sum(axis=0), held_out)

    design = np.column_stack([features, np.full(n_labels, np.sqrt(freedom))])
    solver = np.linalg.solve(design.T @ design + weight * np.eye(width + 1), design.T)
    weights, leverages = solver @ targets, np.einsum("ij,ji->i", design, solver)
    held_out = targets - (targets - design @ weights) / np.maximum(1 - leverages, 1e-12)[:, None]
    return Ridge(weights[:-1], np.sqrt(freedom) * weights[-1], held_out)
