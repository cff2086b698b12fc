"""Everything that a fit learns without the labels, and so can keep when they change."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from splkit._estimator.inputs import as_features
from splkit._estimator.labels import UNLABELLED
from splkit._estimator.sparse import Csr
from splkit._jit.graphs import Graph
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix
from splkit.graph.laplacian import symmetrised
from splkit.graph.neighbors import Manifold
from splkit.members.base import Problem, Scorer


class Space(Protocol):
    """Functions on a manifold's points, with a penalty."""

    def fit(self, problem: Problem, team: Team) -> Scorer: ...


class Member(NamedTuple):
    """A space, and the number of the manifold that it is on."""

    view: int
    space: Space


@dataclass
class Survey:
    """The distinct rows, and a manifold for each way of seeing them. The first is the main one."""

    rows: Matrix
    nodes: Indexes
    """The node that each of the caller's rows became."""
    manifolds: list[Manifold]
    own_graph: bool
    members: list[Member] | None = None
    """Factorisations, built when first needed."""

    def problem(self, codes: Indexes, n_classes: int) -> Problem:
        """Return each labelled node, with the share of its labels that each class has."""
        labelled = codes != UNLABELLED
        nodes, places = np.unique(self.nodes[labelled], return_inverse=True)
        counts = np.zeros((len(nodes), n_classes))
        np.add.at(counts, (places, codes[labelled]), 1)
        return Problem(nodes, counts / counts.sum(axis=1, keepdims=True))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"members": None}


def as_graph(affinity: Any, nodes: Indexes) -> Graph:
    """Return a user's affinity matrix as a graph in which row ``i`` is node ``nodes[i]``."""
    matrix = as_features(affinity, "graph")
    if matrix.shape != (len(nodes), len(nodes)):
        raise ValueError(
            f"graph must have a row and a column for each of X's {len(nodes)} rows, "
            f"but has shape {matrix.shape}."
        )
    if not isinstance(matrix, Csr):
        rows, columns = np.nonzero(matrix)
        offsets = np.searchsorted(rows, np.arange(len(nodes) + 1))
        matrix = Csr(matrix[rows, columns], columns.astype(np.int32), offsets, len(nodes))
    if (matrix.values < 0).any():
        row = matrix.owners()[np.argmin(matrix.values)]
        raise ValueError(f"graph must hold affinities of 0 or more, but row {row} has a negative.")
    matrix = matrix[np.argsort(nodes)]
    weights = matrix.values / matrix.values.max(initial=1e-300)
    graph = symmetrised(matrix.offsets, nodes[matrix.columns], weights)
    if not len(graph.targets):
        raise ValueError("graph has no edge between two different rows.")
    return graph
