"""MKDPD's kernel widths: each is in inverse proportion to the density at its row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.search import Neighbors
from splkit._typing import Matrix, Vector
from splkit.geometry.density import (
    as_positive,
    estimate_density,
    typical_radius,
    widths_from,
)
from splkit.graph.neighbors import first


class Widths(NamedTuple):
    """The relative density and the kernel width at each of a graph's points."""

    density: Vector
    sigma: Vector


class WidthRule(NamedTuple):
    """A way to estimate density: a named rule over ``n_neighbors``, or a user's function."""

    rule: str | Callable[[Matrix], Any]
    n_neighbors: int | None

    def widths(
        self, rows: Features, neighbors: Neighbors, width: float, least: float = 0
    ) -> Widths:
        """Return ``σ_j = width · radius / p_j``, for the typical radius of a neighbourhood."""
        density = self.density(rows, neighbors)
        radius = max(typical_radius(self._nearest(neighbors)), least)
        return Widths(density, widths_from(density, width * radius))

    def density(self, rows: Features, neighbors: Neighbors) -> Vector:
        """Return the density ``p`` at each row, relative to a typical row's."""
        if not callable(self.rule):
            return estimate_density(self._nearest(neighbors), self.rule)
        density = as_positive(
            self.rule(rows.to_scipy().copy() if isinstance(rows, Csr) else rows.copy()),
            "density(X)",
        )
        if len(density) != len(rows):
            raise ValueError(f"density(X) gave {len(density)} values for {len(rows)} rows.")
        return density / np.median(density)

    def _nearest(self, neighbors: Neighbors) -> Neighbors:
        return first(neighbors, self.n_neighbors) if self.n_neighbors else neighbors
