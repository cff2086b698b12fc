"""The records that several kinds of model share: kernel functions, and matrices of rows."""

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.tiles import Kernel
from splkit.persistence.fields import Fields, Record
from splkit.svm.settings import HIGHEST_DEGREE, KINDS

STEEPEST = 1e305  # The engine multiplies gamma by a constant, and infinity times zero is NaN.
_NAMES = {kind: name for name, kind in KINDS.items()}


def describe_kernel(kernel: Kernel) -> Record:
    kind, gamma, coef0, degree = kernel
    return {"name": _NAMES[kind], "gamma": gamma, "coef0": coef0, "degree": degree}


def restore_kernel(fields: Fields) -> Kernel:
    return Kernel(
        KINDS[fields.choice("name", KINDS)],
        fields.number("gamma", 0, STEEPEST),
        fields.number("coef0", -STEEPEST, STEEPEST),
        fields.integer("degree", 0, HIGHEST_DEGREE),
    )


def describe_rows(rows: Features) -> Features | Record:
    if not isinstance(rows, Csr):
        return rows
    return {"counts": np.diff(rows.offsets), "columns": rows.columns, "values": rows.values}


def restore_rows(fields: Fields, name: str, n_rows: int, width: int) -> Features:
    """Return a field that is either an array or a sparse matrix's record."""
    if isinstance(fields[name], np.ndarray):
        return fields.reals(name, n_rows, width)
    return restore_sparse(fields.record(name), n_rows, width)


def restore_sparse(fields: Fields, n_rows: int, width: int) -> Csr:
    values = fields.reals("values", None)
    columns = fields.integers("columns", len(values), high=width - 1)
    offsets = np.append(0, np.cumsum(fields.counts("counts", n_rows, len(values))))
    rows = Csr(values, columns.astype(np.int32), offsets, width)
    rising = np.diff(rows.owners() * width + columns) > 0
    fields.require(rising.all(), "columns", "rise along each row")
    return rows
