"""Rebuild rows as the kind of data frame that another library's estimator was fitted to."""

import contextlib
import sys
from typing import Any

import numpy as np

from splkit._estimator.inputs import library, require_width
from splkit._estimator.messages import brief
from splkit.data.cells import read_cell
from splkit.data.columns import NUMBER
from splkit.data.tables import read_column, read_frame, read_table


def conform(X: Any, template: Any) -> Any:
    """Return rows in the library, the column order and the types of a frame, which may be empty.

    Numbers that their type cannot hold, such as a gap among integers, become floats. A level that
    a categorical type lacks becomes a gap. If ``template`` is not a frame, this returns ``X``.
    """
    if not (owner := library(template)):
        return X
    table, fitted = read_table(X), read_frame(template)
    names, module = fitted.names or (), sys.modules[owner]
    if table.names is None:
        require_width(table.shape[1], len(names), "splkit")
    columns = []
    for own, place in enumerate(table.find(names) if table.names else range(len(names))):
        try:
            columns.append(_like(fitted.series(own), table.series(place), names[own]))
        except Exception as error:  # Each library has errors of its own.
            raise ValueError(
                f"In X, column {brief(names[own])} has changed type. {error}"
            ) from error
    if owner == "pandas":
        return module.DataFrame(dict(enumerate(columns))).set_axis(template.columns, axis=1)
    frame = module.DataFrame if owner == "polars" else module.table
    return frame(dict(zip(names, columns, strict=True)))


def _like(model: Any, series: Any, name: Any) -> Any:
    """Return the values of ``series`` in the library and the type of the series ``model``."""
    owner, dtype = library(model), _dtype(model)
    # Two of pandas' categorical types are equal even if their levels are in different orders.
    if library(series) == owner and _dtype(series) == dtype and str(dtype) != "category":
        return series.reset_index(drop=True) if owner == "pandas" else series
    if read_column(model).kind not in ("number", "boolean"):
        return _series(owner, _values(series), dtype)
    floats = np.asarray(NUMBER(read_column(series), name), np.float64)
    numbers = _series(owner, _values(floats), "float64" if owner == "pyarrow" else float)
    with contextlib.suppress(Exception):
        cast = numbers.astype(dtype) if owner == "pandas" else numbers.cast(dtype)
        is_float = "float" in str(dtype).lower()
        if is_float or np.array_equal(read_column(cast).values, floats, equal_nan=True):
            return cast
    return numbers


def _dtype(series: Any) -> Any:
    return series.type if library(series) == "pyarrow" else series.dtype


def _values(series: Any) -> list[Any]:
    """Return Python's own values, with None for each gap."""
    if library(series) == "pyarrow":
        series = series.to_pylist()
    return [None if read_cell(value)[0] == "gap" else value for value in series]


def _series(owner: str, values: list[Any], dtype: Any) -> Any:
    module = sys.modules[owner]
    if owner == "pyarrow":
        return module.array(values, dtype)
    if owner == "polars" and dtype == module.Enum:
        return module.Series(values, dtype=module.String).cast(dtype, strict=False)
    if str(dtype) == "category":
        codes = dtype.categories.get_indexer(module.Index(values, dtype=object))
        return module.Series(module.Categorical.from_codes(codes, dtype=dtype))
    return module.Series(values, dtype=dtype)
