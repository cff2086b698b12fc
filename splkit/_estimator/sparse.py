"""Sparse matrices without SciPy."""

import importlib
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from splkit._estimator.stored import Below, Shape, Within, require, stored
from splkit._machine import require_memory
from splkit._typing import Indexes, Matrix, Vector

MOST_COLUMNS = 2**31 - 1  # Compiled code numbers the columns in 32 bits.


@stored("sparse")
@dataclass(frozen=True)
class Csr:
    """Compressed sparse rows, with sorted columns and no repeated or zero entries."""

    values: Annotated[Vector, Shape("n_entries")]
    columns: Annotated[NDArray[np.int32], Shape("n_entries"), Below(MOST_COLUMNS)]
    offsets: Annotated[Indexes, Shape(None)]
    width: Annotated[int, Within(1, MOST_COLUMNS)]

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Csr":
        """Copy a SciPy matrix of any format, through its own methods."""
        matrix = matrix.tocsr(copy=True)
        matrix.check_format()  # Compiled code would follow a bad index out of bounds.
        matrix = matrix.astype(np.float64, copy=False)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        columns, offsets = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int64)
        return cls(matrix.data, columns, offsets, int(matrix.shape[1]))

    @classmethod
    def from_dense(cls, matrix: Matrix) -> "Csr":
        """Copy the non-zero cells of an array."""
        rows, columns = np.nonzero(matrix)
        offsets = np.searchsorted(rows, np.arange(len(matrix) + 1))
        return cls(matrix[rows, columns], columns.astype(np.int32), offsets, matrix.shape[1])

    def to_scipy(self) -> Any:
        """Return a SciPy matrix, for another library's estimator. That needs SciPy anyway."""
        matrix = importlib.import_module("scipy.sparse").csr_matrix
        return matrix((self.values, self.columns, self.offsets), self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Indexes | slice) -> "Csr":
        starts = self.offsets[:-1][rows]
        counts = self.offsets[1:][rows] - starts
        entries, offsets = ranges(starts, counts), np.append(0, np.cumsum(counts))
        return Csr(self.values[entries], self.columns[entries], offsets, self.width)

    def select(self, columns: Indexes) -> "Csr":
        """Keep some columns, which must be in order."""
        places = np.searchsorted(columns, self.columns)
        kept = columns.take(places, mode="clip") == self.columns
        offsets = np.append(0, np.cumsum(kept))[self.offsets]
        return Csr(self.values[kept], places[kept].astype(np.int32), offsets, len(columns))

    def owners(self) -> Indexes:
        """Return the row of each stored value."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def _check_loaded(self) -> None:
        ends = [*self.offsets[:1], *self.offsets[-1:]]
        is_cut = ends == [0, len(self.values)] and (np.diff(self.offsets) >= 0).all()
        require(is_cut, "offsets", "rise from 0 to the number of values")
        require((self.columns < self.width).all(), "columns", "be less than the width")
        rising = np.diff(self.owners() * self.width + self.columns) > 0
        require(rising.all(), "columns", "rise along each row")


Features: TypeAlias = Matrix | Csr


def is_scipy_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def densified(X: Features) -> Matrix:
    """Return features as an array."""
    if not isinstance(X, Csr):
        return X
    require_memory(
        8 * len(X) * X.width, f"Sparse input of shape {X.shape} is held densely. Pass fewer rows."
    )
    dense = np.zeros(X.shape)
    dense[X.owners(), X.columns] = X.values
    return dense


def joined(top: Features, bottom: Features) -> Features:
    """Put one set of rows above another, in the form of the first."""
    if not isinstance(top, Csr):
        return np.vstack([top, densified(bottom)])
    bottom = bottom if isinstance(bottom, Csr) else Csr.from_dense(bottom)
    values, columns = np.append(top.values, bottom.values), np.append(top.columns, bottom.columns)
    offsets = np.append(top.offsets, bottom.offsets[1:] + len(top.values))
    return Csr(values, columns, offsets, top.width)


def ranges(starts: Indexes, counts: Indexes) -> Indexes:
    """Concatenate ``range(start, start + count)`` for each start and count."""
    return np.repeat(starts + counts - np.cumsum(counts), counts) + np.arange(counts.sum())
