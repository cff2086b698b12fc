"""MKDPD's default, ``penalty="bending"``: narrow Gaussians on each graph, and smooth members."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.clumps import find_clumps
from splkit.data.scaling import Scaler, whitening
from splkit.ensemble.calibration import crowding
from splkit.geometry.density import radii
from splkit.graph.neighbors import NeighborGraph, NeighborLists, gaussian_graph
from splkit.graph.penalties import Bending
from splkit.members.additive import AdditiveMember
from splkit.members.base import Function, Member
from splkit.members.broad import BroadMember
from splkit.members.graph import GraphFunction, GraphMember
from splkit.members.kernel import KernelMember
from splkit.semi_supervised import limits
from splkit.semi_supervised.semilearning import join_batch, settle_batch
from splkit.semi_supervised.widths import WidthRule, Widths


class _Settings(NamedTuple):
    ridge: float
    smoothing: float


_NARROW, _WIDE = _Settings(1e-8, 0.03), _Settings(1e-3, 0.3)
_WIDTH, _WIDEST_NARROW = 0.7, 1.5
_MOST_MERGES, _LEAST_KEPT = 4, 0.8
_PSEUDO_LABELS = 3.0


@dataclass(frozen=True)
class DefaultMethod:
    """The same steps as ``PaperMethod``. A width or smoothing of None is chosen here."""

    rule: WidthRule
    width: float | None
    solver: str
    smoothing: float | None
    learns_metric: bool

    def search(
        self,
        rows: Matrix,
        places: Indexes,
        find: Callable[[Matrix], list[NeighborLists]],
        team: Team,
    ) -> tuple[Matrix, Indexes, list[NeighborLists]]:
        """Merge near-duplicates. Return the rows left, the ``places`` in them, and neighbours."""
        lists = find(rows)
        for _ in range(_MOST_MERGES):
            clumps = find_clumps([each.search.X for each in lists], lists[0].neighbors, team)
            if clumps is None:
                break
            kept = np.unique(clumps, return_index=True)[1]
            rows, places = rows[kept], clumps[places]
            # Many near-duplicates will have skewed the scalers too, so those are fitted again.
            skewed = len(kept) < _LEAST_KEPT * len(clumps)
            lists = find(rows) if skewed else [each.among(kept, team) for each in lists]
        return rows, places, lists

    def edges(self, neighbors: Neighbors) -> Graph:
        return gaussian_graph(neighbors)

    def members(
        self, graphs: list[NeighborGraph], own_graph: bool, team: Team
    ) -> tuple[list[Member], Widths]:
        """Return a member for each graph and then the smooth ones, with the main graph's widths."""
        width, n_rows = self.width or _WIDTH, len(graphs[0].rows)
        is_narrow = width <= _WIDEST_NARROW
        ridge, smoothing = _NARROW if is_narrow else _WIDE
        smoothing = self.smoothing or smoothing
        # In their sparse limit, narrow Gaussians need no centres at all.
        solver = "sparse" if self.solver == "auto" and own_graph else self.solver
        in_limit = is_narrow and not limits.is_dense(solver, n_rows)
        n_centres = 0 if in_limit else limits.count_centres(self.solver, n_rows)
        widths = [self.rule.widths(graph, width, n_centres, team) for graph in graphs]

        def member(number: int) -> Member:
            graph = graphs[number]
            if in_limit:
                return GraphMember(graph, smoothing)
            basis = graph, widths[number].sigma, n_centres
            bending, mass = Bending.on(graph.edges, graph.mass), graph.mass[graph.places]
            return KernelMember(*basis, bending, team, ridge=ridge, mass=mass, smoothing=smoothing)

        members = team.map(member, range(len(graphs)))
        # A user's graph may know what the features do not, and smooth members would ignore it.
        if self.width is None and not own_graph:
            members += self._smooth_members(graphs[-1], widths[-1].density, team)
        return members, widths[0]

    def _smooth_members(self, graph: NeighborGraph, density: Vector, team: Team) -> list[Member]:
        is_table = self.learns_metric and graph.scaler.axes is None
        if not is_table:
            return [BroadMember(graph, Scaler(), density, team)]
        broad = BroadMember(graph, whitening(graph.points), density, team)
        return [broad, AdditiveMember(graph.points, graph.scaler)]

    def belief(self, counts: Vector, scores: Matrix, graph: NeighborGraph) -> Vector:
        """Return a Dirichlet prior on the classes' shares."""
        if np.ptp(counts) > 1:
            return counts + _PSEUDO_LABELS
        # Counts this even come from a quota, and are no evidence of the classes' sizes.
        return _PSEUDO_LABELS * crowding(scores.argmax(axis=1), len(counts), radii(graph.neighbors))

    def semilearn(self, function: Function, X: Matrix, team: Team) -> Matrix:
        """Score new rows, and if the function follows a graph, let them inform one another."""
        scores = function(X, team)
        if isinstance(function, GraphFunction):
            return settle_batch(join_batch(function.graph, X, team), function.scores, scores, team)
        return scores
