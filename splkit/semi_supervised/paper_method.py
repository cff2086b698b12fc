"""MKDPD as Niu, Ma and Liu (2016) state it: ``penalty="stretching"``.

1. Join each row to its nearest neighbours. ``L`` is that graph's normalised Laplacian.
2. Estimate the density ``p_j`` at each row, and centre there a Gaussian of width ``σ_j ∝ 1 / p_j``.
   Column ``j`` of ``K`` holds its values on the rows.
3. With ``S`` selecting the labelled rows, and the inner product ``M = KᵀK + I``, minimise
   ``|SKa − Y|² + γ_A aᵀMa + γ_I aᵀKᵀLKa``. The analytic solution is
   ``a = (KᵀSᵀSK + γ_A M + γ_I KᵀLK)⁻¹ KᵀSᵀY``.
4. Label new rows by ``f(x) = Σ_j a_j exp(−|x − x_j|² / 2σ_j²)``. The largest score wins.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from splkit._estimator.sparse import Features
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Vector
from splkit.geometry.density import spacing
from splkit.graph.neighbors import NeighborGraph, NeighborLists, binary_graph
from splkit.graph.penalties import stretching
from splkit.members.base import Member
from splkit.members.kernel import KernelMember
from splkit.semi_supervised import limits
from splkit.semi_supervised.widths import WidthRule, Widths

_SPANNED_CENTRES = 3


@dataclass(frozen=True)
class PaperMethod:
    """The steps above, in the form that ``MKDPDClassifier`` calls."""

    rule: WidthRule
    width: float
    solver: str
    gamma_ambient: float
    gamma_intrinsic: float

    def search(
        self,
        rows: Features,
        places: Indexes,
        find: Callable[[Features], list[NeighborLists]],
        _: Team,
    ) -> tuple[Features, Indexes, list[NeighborLists]]:
        """Step 1: every distinct row is a node, however near it is to another."""
        return rows, places, find(rows)

    def edges(self, neighbors: Neighbors, sigma: Vector) -> Graph:
        """Step 1: every edge has weight 1."""
        return binary_graph(neighbors)

    def members(
        self, graphs: list[NeighborGraph], own_graph: bool, team: Team
    ) -> tuple[list[Member], Vector, Widths]:
        """Steps 2 and 3, as far as they go without labels."""
        n_rows = len(graphs[0].rows)
        n_centres = limits.count_centres(self.solver, n_rows)
        # M has a term for each centre. If it grew with all the rows while the centres are a sample,
        # it would hold the scores at zero everywhere but near the labels.
        centred = n_centres / n_rows
        ambient, intrinsic = centred * self.gamma_ambient, self.gamma_intrinsic
        widths = [self._widths(graph, n_centres, team) for graph in graphs]

        def member(number: int) -> Member:
            # γ_A M + γ_I KᵀLK = Kᵀ(γ_I L + γ_A I)K + γ_A I
            graph, sigma = graphs[number], widths[number].sigma
            roughness = stretching(graph.edges, graph.mass, intrinsic, ambient, centred)
            return KernelMember(graph, sigma, n_centres, roughness, team, ridge=ambient)

        return team.map(member, range(len(graphs))), np.ones(len(graphs)), widths[-1]

    def _widths(self, graph: NeighborGraph, n_centres: int, team: Team) -> Widths:
        """Step 2. Gaussians on a sample of the rows must span the gaps in it."""
        sampled = n_centres < len(graph.rows)
        least = spacing(graph.points[:n_centres], _SPANNED_CENTRES, team) if sampled else 0
        return self.rule.widths(graph.rows, graph.neighbors, self.width, least)
