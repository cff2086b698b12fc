"""Read rows in any form as a table of columns, without importing the library that holds them."""

import contextlib
import functools
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from splkit._estimator.inputs import (
    as_array,
    as_floats,
    as_sparse,
    frame_names,
    is_frame,
    library,
    require_shape,
    take_rows,
)
from splkit._estimator.labels import is_missing
from splkit._estimator.messages import brief
from splkit._estimator.sparse import Features, densified, is_scipy_sparse
from splkit._typing import Indexes
from splkit.data.cells import plain_name, seconds

_KINDS = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
_FEW_ROWS = 100  # Up to here, Polars takes longer to plan a query than Python to read the values.


@dataclass(slots=True)
class Column:
    """A vector of floats, in which times are seconds; or else a list of Python values."""

    values: Any
    kind: str | None = None
    """What the column's type declares. None leaves that to its values."""
    codes: Indexes | None = None
    """Each row's place in the list, if that holds each value only once."""

    def take(self, rows: Indexes) -> "Column":
        """Return some rows. A level that none of them has is blanked, so its type cannot matter."""
        if self.codes is not None:
            used = np.zeros(len(self.values), bool)
            used[self.codes[rows]] = True
            pairs = zip(self.values, used.tolist(), strict=True)
            return Column(
                [value if use else None for value, use in pairs], self.kind, self.codes[rows]
            )
        return Column(take_rows(self.values, rows), self.kind)


@dataclass(slots=True)
class Table:
    """A view of the caller's rows. A column is read only when it is asked for."""

    shape: tuple[int, int]
    names: tuple[Any, ...] | None
    series: Callable[[int], Any]
    """Returns the column at a position, in the caller's own form."""
    matrix: Features | None = None
    """The whole table, gaps included, if it is a block of numbers."""
    ordered: bool = True
    """Whether the columns' order means anything. In a dict it does not."""

    def __len__(self) -> int:
        return self.shape[0]

    def find(self, names: Sequence[Any]) -> Sequence[int]:
        """Return the position of each named column, which must be there exactly once."""
        own = self.names or ()
        places = dict(zip(own, range(len(own)), strict=True))
        if missing := [name for name in names if name not in places]:
            raise ValueError(f"X lacks {_listed(missing)}, which the model was fitted with.")
        counts = Counter(own) if len(places) < len(own) else None
        if counts and (repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]):
            raise ValueError(f"X has {_listed(repeated)} more than once. Rename or drop one.")
        return [places[name] for name in names]


def read_table(X: Any) -> Table:
    """Return a table of at least one row and one column. It may share memory with ``X``."""
    if isinstance(X, Table):
        return X
    if is_scipy_sparse(X):
        table = _from_sparse(as_sparse(X))
    elif isinstance(X, Mapping):
        table = _from_columns(X) if all(map(_is_series, X.values())) else _from_records([X])
    elif _is_records(X):
        table = _from_records(X)
    elif is_frame(X):
        table = read_frame(X)
    else:
        table = _from_array(X)
    require_shape(table.shape)
    return table


def require_labels_apart(table: Table, y: Any) -> None:
    """Refuse a table that still holds the series ``y``, from which any label would look right."""
    name = getattr(y, "name", None)
    if not isinstance(name, str) or name not in (names := table.names or ()):
        return
    labels, column = (np.asarray(each, object) for each in (y, table.series(names.index(name))))
    if labels.shape != column.shape:
        return
    known = ~is_missing(labels) & ~is_missing(column)
    if known.any() and labels[known].tolist() == column[known].tolist():
        raise ValueError(f"X holds the labels, in its column {brief(name)}. Drop that column.")


def read_column(series: Any) -> Column:
    """Read a list, an array or any library's series."""
    if isinstance(series, list):
        return Column(series)
    return _READERS.get(library(series), _read_array)(series)


def _from_records(rows: Sequence[Mapping[Any, Any]]) -> Table:
    keys = list(rows[0] if len(rows) == 1 else {key: None for row in rows for key in row})

    def series(place: int) -> list[Any]:
        return [row.get(keys[place]) for row in rows]

    return Table((len(rows), len(keys)), _plain_names(keys), series, ordered=False)


def _from_columns(X: Mapping[Any, Any]) -> Table:
    columns = list(X.values())
    n_rows = len(columns[0]) if columns else 1
    if uneven := [name for name in X if len(X[name]) != n_rows]:
        raise ValueError(f"In X, the first column has {n_rows} rows, unlike {_listed(uneven)}.")
    return Table((n_rows, len(X)), _plain_names(list(X)), columns.__getitem__, ordered=False)


def read_frame(X: Any) -> Table:
    """Return the table of a pandas, Polars or Arrow frame, which may be empty."""
    names = _plain_names(frame_names(X))
    if library(X) == "pyarrow":
        return Table(X.shape, names, X.column)
    if library(X) == "polars":
        numeric = all(dtype.is_integer() or dtype.is_float() for dtype in X.dtypes)
        series = X.to_series
    else:
        numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in X.dtypes)
        series = lambda place: X.iloc[:, place]  # noqa: E731
    return Table(X.shape, names, series, as_floats(X, "X") if numeric else None)


def _from_array(X: Any) -> Table:
    array = X if np.ma.isMaskedArray(X) else as_array(X, "X")
    if array.dtype.names and array.ndim == 1:
        fields = array.dtype.names
        return Table((len(array), len(fields)), fields, lambda place: array[fields[place]])
    if not array.ndim:
        raise TypeError(f"X must be a table of rows and columns; got {type(X).__name__}.")
    if array.ndim == 1 and array.dtype.kind in "OUS":
        raise ValueError(
            f"X must be 2-D, but has shape {array.shape}. Reshape your data: pass a single row as "
            "a dict or a frame of one row. Texts must be embedded or vectorised first."
        )
    require_shape(array.shape)
    names = _plain_names(frame_names(X))
    matrix = _floats(array) if array.dtype.kind in "biuf" else None
    return Table(array.shape, names, lambda place: array[:, place], matrix)


def _from_sparse(matrix: Features) -> Table:
    dense = functools.cache(lambda: densified(matrix))
    return Table((len(matrix), matrix.shape[1]), None, lambda place: dense()[:, place], matrix)


def _read_array(values: Any) -> Column:
    if not isinstance(values, np.ndarray):
        return Column(list(values))
    kind = _KINDS.get(values.dtype.kind) if values.ndim == 1 else None
    if kind is None:
        return Column(values.tolist())
    return Column(_floats(seconds(values) if values.dtype.kind in "Mm" else values), kind)


def _read_pandas(series: Any) -> Column:
    dtype = series.dtype
    if not hasattr(series, "iloc"):  # An index, or one of pandas' arrays.
        series = sys.modules["pandas"].Series(series, dtype=dtype)
    if hasattr(dtype, "pyarrow_dtype"):
        return _read_arrow(series.array.__arrow_array__())
    if dtype.name == "category":
        return _coded(dtype.categories.tolist(), series.array.codes, "category")
    if dtype.kind in "biuf":
        return Column(series.to_numpy(float, na_value=np.nan), _KINDS[dtype.kind])
    if dtype.kind in "Mm":
        return _read_array(series.to_numpy(dtype.base))
    with contextlib.suppress(TypeError):  # Nested values cannot be hashed.
        codes, levels = series.factorize()
        return _coded(levels.tolist(), codes)
    return Column(series.tolist())


def _read_polars(series: Any) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_numeric() or dtype == polars.Boolean:
        series = series.cast(str) if dtype.is_decimal() else series  # Parsing rounds correctly.
        return Column(series.cast(float).to_numpy(), "number" if dtype.is_numeric() else "boolean")
    if dtype in (polars.Date, polars.Datetime, polars.Duration):
        return _read_array(series.to_numpy())
    if dtype in (polars.String, polars.Categorical, polars.Enum) and len(series) > _FEW_ROWS:
        levels = series.drop_nulls().unique().cast(str)
        codes = series.cast(polars.Enum(levels)).to_physical().cast(int).fill_null(-1)
        return _coded(levels.to_list(), codes.to_numpy())
    return Column(series.to_list())


def _read_arrow(array: Any) -> Column:
    types, dtype = sys.modules["pyarrow"].types, array.type
    if types.is_decimal(dtype):
        array = array.cast("string").cast("float64")  # Parsing rounds correctly.
    if types.is_integer(dtype) or types.is_floating(array.type) or types.is_boolean(dtype):
        kind = "boolean" if types.is_boolean(dtype) else "number"
        return Column(np.asarray(array.cast("float64", safe=False)), kind)
    if types.is_date(dtype) or types.is_timestamp(dtype) or types.is_duration(dtype):
        return _read_array(np.asarray(array))
    if types.is_dictionary(dtype) or types.is_string(dtype) or types.is_large_string(dtype):
        array = array.dictionary_encode()
        array = array.combine_chunks() if hasattr(array, "chunks") else array
        codes = np.asarray(array.indices.cast("int64").fill_null(-1))
        return _coded(array.dictionary.to_pylist(), codes, "category")
    return Column(array.to_pylist())


_READERS = {"pandas": _read_pandas, "polars": _read_polars, "pyarrow": _read_arrow}


def _coded(levels: list[Any], codes: Any, kind: str | None = None) -> Column:
    """Return a column from a library's encoding, in which the code -1 is a gap."""
    return Column([*levels, None], kind, codes).take(np.arange(len(codes)))


def _floats(array: Any) -> Any:
    floats = as_floats(np.ma.getdata(array), "X")
    return np.where(array.mask, np.nan, floats) if np.ma.is_masked(array) else floats


def _is_records(X: Any) -> bool:
    is_list = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
    return is_list and len(X) > 0 and all(isinstance(row, Mapping) for row in X)


def _is_series(value: Any) -> bool:
    sized = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping | Set)
    return sized and getattr(value, "ndim", 1) > 0


def _plain_names(names: Sequence[Any]) -> tuple[Any, ...] | None:
    """Return names as types that a model file can hold, or None if there are none."""
    return tuple([name if type(name) is str else plain_name(name) for name in names]) or None


def _listed(names: list[Any]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"column{'s' * (len(names) > 1)} {brief(names[:5])[1:-1]}{more}"
