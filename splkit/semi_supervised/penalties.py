"""The two measures of how rough a function is on the graph. Each multiplies a block."""

from dataclasses import dataclass

import numpy as np

from splkit._jit.graphs import Graph
from splkit._typing import Indexes, Reals, Vector
from splkit.semi_supervised.laplacian import Laplacian, blank_block, merged, sources

_SHIFT = 3e-5


@dataclass(frozen=True)
class Bending:
    """``R = B diag(mass)⁻¹ B``, where ``B`` is the Laplacian plus a trace of ``diag(mass)``.

    The Laplacian itself lets a function spike at the labels and lie flat everywhere else once
    rows are many. Its square does not.
    """

    laplacian: Laplacian
    mass: Vector
    order: Indexes
    """The point that each node here is. Neighbours are kept close together in memory."""
    places: Indexes
    """The node that each point is."""

    @classmethod
    def on(cls, graph: Graph, mass: Vector, order: Indexes) -> "Bending":
        """Build it for a graph with degrees ``mass``, rescaled to have mean 1, and renumbered."""
        places = np.argsort(order)
        graph = merged(graph._replace(weights=graph.weights / mass.mean()), places)
        mass = mass[order] / mass.mean()
        return cls(Laplacian(graph, _SHIFT * mass), mass, order, places)

    def __call__(self, block: Reals) -> Reals:
        slopes = self.laplacian(block)
        slopes /= self.mass.astype(block.dtype)[:, None]
        return self.laplacian(slopes)

    def of_points(self, block: Reals) -> Reals:
        """Multiply a block whose rows are in the points' own order."""
        ordered = np.take(block, self.order, 0, blank_block(len(block), block.dtype), "clip")
        return self(ordered).take(self.places, 0)


def stretching(
    graph: Graph, mass: Vector, intrinsic: float, ambient: float, sampled: bool
) -> Laplacian:
    """Return ``intrinsic · L + ambient · I``, where ``L`` is the normalised Laplacian.

    That ``L`` leaves ``√mass`` unpunished, and charges for constants. Gaussians on a sample of
    the points cannot follow ``√mass``, so if ``sampled`` it is the plain one, rescaled.
    """
    if sampled:
        graph = graph._replace(weights=intrinsic * graph.weights / mass.mean())
        return Laplacian(graph, np.full(len(mass), float(ambient)))
    roots = np.sqrt(mass)
    weights = intrinsic * graph.weights / (roots[sources(graph)] * roots[graph.targets])
    return Laplacian.with_diagonal(graph._replace(weights=weights), intrinsic + ambient)
