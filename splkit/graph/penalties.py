"""The two measures of how rough a function is on the graph. Each multiplies a block."""

from dataclasses import dataclass

import numpy as np

from splkit._jit.graphs import Graph
from splkit._typing import Reals, Vector
from splkit.graph.laplacian import Laplacian, sources

_SHIFT, _MANY_NODES = 3e-5, 20_000


@dataclass(frozen=True)
class Bending:
    """``R = B diag(mass)⁻¹ B``, where ``B`` is the Laplacian plus a trace of ``diag(mass)``.

    The Laplacian itself lets a function spike at the labels and lie flat everywhere else once
    rows are many. Its square does not.
    """

    laplacian: Laplacian
    mass: Vector

    @classmethod
    def on(cls, graph: Graph, mass: Vector) -> "Bending":
        """Build it for a graph with degrees ``mass``, rescaled to have mean 1."""
        graph, mass = graph._replace(weights=graph.weights / mass.mean()), mass / mass.mean()
        # A label's effect reaches about 1 / √shift edges, so larger graphs need a smaller shift.
        shift = _SHIFT * min(1, _MANY_NODES / len(mass))
        return cls(Laplacian(graph, shift * mass), mass)

    def __call__(self, block: Reals) -> Reals:
        slopes = self.laplacian(block)
        slopes /= self.mass.astype(block.dtype)[:, None]
        return self.laplacian(slopes)


def stretching(
    graph: Graph, mass: Vector, intrinsic: float, ambient: float, centred: float
) -> Laplacian:
    """Return ``intrinsic · L + ambient · I``. ``centred`` is the share of nodes with a Gaussian.

    If all have one, ``L`` is the normalised Laplacian, which penalises every function but
    ``√mass``, even a constant. Fewer Gaussians cannot represent ``√mass``, so as their share falls,
    the degrees that normalise ``L`` move towards their mean, which leaves constants free.
    """
    scales = mass**centred * mass.mean() ** (1 - centred)
    roots = np.sqrt(scales)
    weights = intrinsic * graph.weights / (roots[sources(graph)] * roots[graph.targets])
    diagonal = intrinsic * (mass / scales) + ambient
    return Laplacian.with_diagonal(graph._replace(weights=weights), diagonal)
