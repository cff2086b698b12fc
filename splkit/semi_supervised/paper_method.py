"""MKDPD as Niu, Ma and Liu (2016) state it: ``penalty="stretching"``.

1. Join each row to its nearest neighbours. ``L`` is that graph's normalised Laplacian.
2. Estimate the density ``p_j`` at each row, and centre there a Gaussian of width ``σ_j ∝ 1 / p_j``.
   Column ``j`` of ``K`` holds its values on the rows.
3. With ``S`` selecting the labelled rows, and the inner product ``M = KᵀK + I``, minimise
   ``|SKa − Y|² + γ_A aᵀMa + γ_I aᵀKᵀLKa``. The analytic solution is
   ``a = (KᵀSᵀSK + γ_A M + γ_I KᵀLK)⁻¹ KᵀSᵀY``.
4. Label new rows by ``f(x) = Σ_j a_j exp(−|x − x_j|² / 2σ_j²)``.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.graph.neighbors import NeighborGraph, NeighborLists, binary_graph
from splkit.graph.penalties import stretching
from splkit.members.base import Function, Member
from splkit.members.kernel import KernelMember, LocalGaussians
from splkit.semi_supervised import limits
from splkit.semi_supervised.semilearning import join_batch
from splkit.semi_supervised.widths import WidthRule, Widths

_WIDTH = 3.0


@dataclass(frozen=True)
class PaperMethod:
    """The steps above, in the form that ``MKDPDClassifier`` calls."""

    rule: WidthRule
    width: float | None
    solver: str
    gamma_ambient: float
    gamma_intrinsic: float

    def search(
        self, rows: Matrix, places: Indexes, find: Callable[[Matrix], list[NeighborLists]], _: Team
    ) -> tuple[Matrix, Indexes, list[NeighborLists]]:
        """Step 1: every distinct row is a node, however near it is to another."""
        return rows, places, find(rows)

    def edges(self, neighbors: Neighbors) -> Graph:
        """Step 1: every edge has weight 1."""
        return binary_graph(neighbors)

    def members(
        self, graphs: list[NeighborGraph], own_graph: bool, team: Team
    ) -> tuple[list[Member], Widths]:
        """Steps 2 and 3, as far as they go without labels. Also return the main graph's widths."""
        n_rows, ambient, intrinsic = len(graphs[0].rows), self.gamma_ambient, self.gamma_intrinsic
        n_centres = limits.count_centres(self.solver, n_rows)
        widths = [self.rule.widths(each, self.width or _WIDTH, n_centres, team) for each in graphs]

        def member(number: int) -> Member:
            # γ_A M + γ_I KᵀLK = Kᵀ(γ_I L + γ_A I)K + γ_A I
            graph, sigma = graphs[number], widths[number].sigma
            roughness = stretching(graph.edges, graph.mass, intrinsic, ambient, n_centres < n_rows)
            return KernelMember(graph, sigma, n_centres, roughness, team, ridge=ambient)

        return team.map(member, range(len(graphs))), widths[0]

    def belief(self, counts: Vector, scores: Matrix, graph: NeighborGraph) -> None:
        """Step 4: the largest score wins, with no estimate of the classes' sizes."""

    def semilearn(self, function: Function, X: Matrix, team: Team) -> Matrix:
        """Keep ``a``, but estimate each ``p_j`` and so each ``σ_j`` again with the new rows."""
        if isinstance(function, LocalGaussians):
            graph, total = function.graph, function.gaussians
            before = self.rule.density(graph.rows, graph.neighbors)
            after = self.rule.density(np.vstack([graph.rows, X]), join_batch(graph, X, team))
            centres = slice(len(total.gammas))
            gammas = total.gammas / (before[centres] / after[centres]) ** 2
            function = replace(function, gaussians=total._replace(gammas=gammas))
        return function(X, team)
