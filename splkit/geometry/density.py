"""Density estimates from nearest neighbours, and the kernel widths that they set."""

from typing import Any

import numpy as np

from splkit._estimator.inputs import as_floats
from splkit._jit.density import fill_degrees, fill_inverses
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Matrix, Vector
from splkit.geometry.expansion import Expansion
from splkit.geometry.neighbors import NeighborIndex

RULES = ("distance", "count")
_SMALLEST_RADIUS = 1e-3  # As a share of the median.
POSITIVE_RANGE = (1e-150, 1e150)  # Their squares and inverses must not overflow.


def radii(neighbors: Neighbors) -> Vector:
    """Return each row's distance to its last neighbour, kept clear of zero."""
    lengths = np.sqrt(neighbors.squared[:, -1])
    positive = lengths[lengths > 0]
    return np.maximum(lengths, _SMALLEST_RADIUS * np.median(positive) if len(positive) else 1.0)


def typical_radius(neighbors: Neighbors) -> float:
    """Return the median distance to the last neighbour."""
    return float(np.median(radii(neighbors)))


def spacing(points: Matrix, k: int, team: Team) -> float:
    """Return the median distance from a point to its ``k``-th neighbour."""
    return typical_radius(NeighborIndex(points).search(min(k, len(points) - 1), team))


def estimate_density(neighbors: Neighbors, rule: str) -> Vector:
    """Return each row's density under one of the ``RULES``, relative to a typical row's."""
    density = np.empty(len(neighbors.nearest))
    if rule == "count":
        fill_degrees(neighbors.nearest, density)
        return density / density.mean()
    lengths = radii(neighbors)
    fill_inverses(lengths, float(np.median(lengths)), density)
    return density


def widths_from(density: Vector, typical: float) -> Vector:
    """Return widths in inverse proportion to density, ``typical`` where that is 1."""
    widths = np.empty(len(density))
    fill_inverses(density, typical, widths)
    return widths


def gaussians(centres: Matrix, widths: Vector) -> Expansion:
    """Return a Gaussian on each centre."""
    return Expansion(Kernel(RBF), centres, None, np.zeros(len(centres)), 0.5 / widths**2)


def as_positive(values: Any, name: str) -> Vector:
    """Return a user's densities or widths as a vector, or say what is wrong with them."""
    vector = as_floats(values, name)
    if vector.ndim != 1 or not len(vector):
        raise ValueError(f"{name} must be a 1-D array of numbers, but has shape {vector.shape}.")
    sound = (vector > POSITIVE_RANGE[0]) & (vector < POSITIVE_RANGE[1])
    if not sound.all():
        row = np.argmin(sound)
        raise ValueError(f"{name} must be positive and finite, but row {row} is {vector[row]}.")
    return vector
