"""Exact nearest-neighbour search, at few features or many."""

from functools import cached_property
from typing import Any

import numpy as np

from splkit._jit.kdtree import LEAF, Tree, grow_tree
from splkit._jit.layout import DENSE, Rows
from splkit._jit.search import Neighbors, Points, Queries, fill_neighbors
from splkit._jit.threads import Team
from splkit._jit.tiles import SQUARED_DISTANCE, Kernel
from splkit._machine import require_memory
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.geometry.axes import leading_span
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding, middle

_SKETCH_WIDTH, _SKETCH_SAMPLE = 16, 256
_SCREENED_RANGE = (1e-25, 1e30)  # Of squared lengths.
_FINEST_SINGLE = 100  # A typical leaf must be this many rounding errors across.


class NeighborIndex:
    """Rows, arranged so that those nearest to any query are quick to find.

    The tree is grown on a *sketch* of the rows: their coordinates along at most 16 orthogonal
    directions. Sketches are never farther apart than their rows, so its boxes bound distances.
    """

    def __init__(self, X: Matrix) -> None:
        self.X = X

    @property
    def order(self) -> Indexes:
        """The rows in an order that keeps near ones together."""
        return self._tree.order

    def search(self, k: int, team: Team, Z: Matrix | None = None) -> Neighbors:
        """Return the ``k`` rows nearest to each row of ``Z``, or to each other row."""
        size = len(self.X if Z is None else Z)
        require_memory(16.0 * size * k, f"{size:,} rows have {k:,} neighbours each. Ask for fewer.")
        found = Neighbors(np.full((size, k), np.inf), np.zeros((size, k), np.int64))
        if Z is None:
            self._fill(found, self.X, self._sketches, self.order, team, own=True)
        else:
            sketches = self._sketch(Z)
            self._fill(found, Z, sketches, grow_tree(sketches).order, team, own=False)
        return found

    def search_again(self, found: Neighbors, stale: Mask, team: Team) -> None:
        """Renew some of the rows' lists of their nearest other rows."""
        found.squared[stale] = np.inf
        self._fill(found, self.X, self._sketches, self.order[stale[self.order]], team, own=True)

    def _fill(
        self, found: Neighbors, Z: Matrix, sketches: Matrix, order: Indexes, team: Team, own: bool
    ) -> None:
        rows = self._encoding.rows(Z, np.float32)
        if self._single is not None and rows.norms.max() < _SCREENED_RANGE[1]:
            basis = self._single
        else:
            rows, basis = self._encoding.rows(Z), self._double

        queries, points = Queries(sketches, rows, Z), Points(self._tree, basis.centres, self.X)

        def fill(leaves: slice) -> None:
            some = order[leaves.start * LEAF : leaves.stop * LEAF]
            fill_neighbors(queries, some, points, _slack(rows), int(own), found)

        team.split(fill, -(-len(order) // LEAF), min(LEAF, len(order)) * basis.cost_per_row)

    @cached_property
    def _origin(self) -> Vector:
        return middle(self.X, np.arange(len(self.X)))

    @property
    def _encoding(self) -> Encoding:
        return Encoding(DENSE, self._origin)

    @cached_property
    def _directions(self) -> Matrix | None:
        if self.X.shape[1] <= _SKETCH_WIDTH:
            return None
        sample = self.X[:: len(self.X) // _SKETCH_SAMPLE + 1] - self._origin
        return leading_span(sample, _SKETCH_WIDTH)

    def _sketch(self, Z: Matrix) -> Matrix:
        if self._directions is None:
            return Z
        parts = np.array_split(Z, len(Z) // _SKETCH_SAMPLE + 1)
        return np.concatenate([(part - self._origin) @ self._directions for part in parts])

    @cached_property
    def _sketches(self) -> Matrix:
        return self._sketch(self.X)

    @cached_property
    def _tree(self) -> Tree:
        return grow_tree(self._sketches)

    @cached_property
    def _single(self) -> Basis | None:
        """The rows in float32, unless that would screen out too little to pay."""
        rows, (order, spans, _, low, high) = self._encoding.rows(self.X, np.float32), self._tree
        if not _SCREENED_RANGE[0] < np.median(rows.norms) <= rows.norms.max() < _SCREENED_RANGE[1]:
            return None
        sizes = spans[:, 1] - spans[:, 0]
        leaves = (sizes > 0) & (sizes <= LEAF)
        diagonals = ((high[leaves] - low[leaves]) ** 2).sum(axis=1)
        errors = _slack(rows) * rows.norms[order[spans[leaves, 0]]]
        blurred = np.mean(diagonals < _FINEST_SINGLE * errors)
        return self._pack(rows) if blurred < 0.1 else None

    @cached_property
    def _double(self) -> Basis:
        return self._pack(self._encoding.rows(self.X))

    def _pack(self, rows: Rows) -> Basis:
        return Basis(Kernel(SQUARED_DISTANCE), rows, self.order)

    def __getstate__(self) -> dict[str, Any]:
        # The packed forms depend on the processor's vector width.
        return {"X": self.X}


def _slack(rows: Rows) -> float:
    """Bound the error of ``d = |x|² + |z|² − 2 x·z``, as a share of ``d + |x|²``.

    Rounding costs at most ``(width + 8) / 2`` epsilons of ``|x|² + |z|²``, which is at most
    ``3 (d + |x|²)``.
    """
    return 1.5 * (rows.width + 8) * float(np.finfo(rows.values.dtype).eps)
