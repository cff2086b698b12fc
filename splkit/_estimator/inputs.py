"""Turn the arrays that users hold into the ones that inner code trusts, or say what is wrong."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from splkit._estimator.messages import brief
from splkit._estimator.sparse import MOST_COLUMNS, Csr, Features, densified, is_scipy_sparse
from splkit._typing import Indexes, Labels, Matrix, Vector

LARGEST = 1e150  # Squared distances must not overflow.
HEAVIEST = 1e50  # Weights are summed, divided by one another and multiplied by C.
NARROW = 512  # Up to this many columns, sparse input is cheap to hold densely.
_NOT_NUMBERS = (str, bytes, np.datetime64, np.timedelta64)  # Though NumPy would convert them.
_TIMES = "holds dates or durations. Convert them to numbers first."


def as_features(X: Any, name: str = "X") -> Features:
    """Return a finite, non-empty matrix: a float64 array, or a ``Csr`` if sparse and wide.

    The result may share memory with ``X``, so nothing may write to it.
    """
    features = as_sparse(X, name) if is_scipy_sparse(X) else as_floats(X, name)
    require_shape(features.shape, name)
    _check_finite(features, X, name)
    return features


def as_sparse(X: Any, name: str = "X") -> Features:
    """Return a copy of a SciPy matrix: a ``Csr`` if it is wide, and otherwise an array."""
    require_shape(X.shape, name)
    _refuse_complex(X, name)
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"{name} has {X.shape[1]:,} columns, but the most is {MOST_COLUMNS:,}.")
    features = Csr.from_scipy(X)
    return densified(features) if features.width <= NARROW else features


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """Like ``as_features``, for code that needs an array."""
    if isinstance(features := as_features(X, name), Csr):
        raise TypeError(
            f"{name} is sparse with {features.width} columns, and sparse input is only supported "
            f"here up to {NARROW}. Reduce it first (TruncatedSVD, say), or pass {name}.toarray()."
        )
    return features


def as_array(values: Any, name: str) -> Any:
    """Return an array of any shape and of any dtype but a complex one."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        with contextlib.suppress(ValueError):
            if (array := np.array(values, dtype=object)).ndim == 2:  # Some cells are nested.
                return array
        raise ValueError(f"The rows of {name} differ in length.") from error
    if array.dtype.kind in "USm" and isinstance(values, list | tuple):
        array = np.array(values, dtype=object)  # NumPy has converted the numbers among these.
    _refuse_complex(array, name)
    return array


def as_floats(values: Any, name: str) -> Matrix:
    """Return an array of any shape in the one form that the kernels are compiled for."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill or drop them.")
    _refuse_timed_columns(values, name)
    array = as_array(values, name)
    if array.dtype.kind in "Mm":
        raise TypeError(f"{name} {_TIMES}")
    if array.dtype.kind not in "biuf" and any(
        issubclass(each, _NOT_NUMBERS) for each in set(map(type, array.flat))
    ):
        raise ValueError(_first_non_number(array, values, name))
    try:
        with np.errstate(over="ignore", under="ignore"):  # A long double may not fit.
            floats = array.astype(np.float64, order="C", copy=False)
    except OverflowError as error:
        raise ValueError(f"{name} holds an integer too large for a float.") from error
    except (TypeError, ValueError) as error:
        raise type(error)(f"{_first_non_number(array, values, name)} ({error})") from error
    return floats if floats.flags.writeable and floats.flags.aligned else floats.copy()


def as_weights(sample_weight: Any, n_rows: int) -> Vector:
    """Return one finite, non-negative weight per row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    require_non_negative(weights, "sample_weight")
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    if not 1 / HEAVIEST <= (heaviest := weights.max()) <= HEAVIEST:
        raise ValueError(
            f"The largest sample_weight, at row {weights.argmax()}, is {heaviest:g}. Rescale the "
            f"weights so that it lies from {1 / HEAVIEST:g} to {HEAVIEST:g}."
        )
    # No sum would feel these, and dividing by them could overflow.
    return np.where(weights < heaviest / HEAVIEST**2, 0, weights)


def require_non_negative(values: Vector, name: str) -> None:
    """Refuse a negative, NaN or infinite value, naming its row."""
    sound = np.isfinite(values) & (values >= 0)
    if not sound.all():
        row = np.argmin(sound)
        raise ValueError(
            f"{name} must be finite and not negative, but row {row} is {values.flat[row]}."
        )


def is_tame(values: Matrix) -> bool:
    """Say whether no value is NaN, infinite or too large to square."""
    return not values.size or bool(values.min() > -LARGEST and values.max() < LARGEST)


def library(X: Any) -> str:
    """Return "pandas", "polars" or "pyarrow" for their tables and series, and otherwise ""."""
    modules = (each.__module__.partition(".")[0] for each in type(X).__mro__)
    return next((name for name in modules if name in ("pandas", "polars", "pyarrow")), "")


def is_frame(X: Any) -> bool:
    """Say whether ``X`` is a pandas, Polars or Arrow table, and not one of their series."""
    return bool(library(X)) and len(getattr(X, "shape", ())) == 2


def take_rows(X: Any, rows: Indexes) -> Any:
    """Return a copy of some rows, by position, in the form that ``X`` has."""
    if is_scipy_sparse(X):
        return X.tocsr()[rows]
    if isinstance(X, Mapping):
        return {name: take_rows(column, rows) for name, column in X.items()}
    if isinstance(X, Sequence):
        return [X[row] for row in rows]
    return X.take(rows) if library(X) == "pyarrow" else getattr(X, "iloc", X)[rows]


def frame_names(X: Any) -> list[Any]:
    """Return a data frame's column names, of whatever type. An array has none."""
    return list(getattr(X, "column_names" if library(X) == "pyarrow" else "columns", ()))


def text_names(names: Sequence[Any] | None) -> Labels | None:
    """Return names as scikit-learn keeps them, which it does only if all of them are text."""
    textual = names and all(isinstance(name, str) for name in names)
    return np.array(names, dtype=object) if textual else None


def name_column(X: Any, column: int) -> str:
    """Refer to a column as its owner would."""
    names = frame_names(X)
    return f"column {brief(names[column])}" if names else f"column {column}"


def require_width(width: int, fitted: int, owner: str) -> None:
    """Refuse rows of the wrong width, in the words that scikit-learn's checks expect."""
    if width != fitted:
        raise ValueError(
            f"X has {width} features, but {owner} is expecting {fitted} features as input."
        )


def require_shape(shape: tuple[int, ...], name: str = "X") -> None:
    """Refuse what is not a matrix of at least one row and one column."""
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, with a row per sample, but has shape {shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) for one feature, or {name}.reshape(1, -1) for one sample."
        )
    if 0 in shape:
        missing = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(
            f"{name} has 0 {missing} (shape={shape}) while a minimum of 1 is required."
        )


def _refuse_complex(array: Any, name: str) -> None:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")


def _refuse_timed_columns(X: Any, name: str) -> None:
    """Beside numbers, Polars and Arrow hand times over as counts of whatever unit they have."""
    owner, timed = library(X), []
    if owner == "pyarrow" and hasattr(X, "schema"):
        timed = list(map(sys.modules[owner].types.is_temporal, X.schema.types))
    elif owner == "polars" and hasattr(X, "to_series"):
        timed = [dtype.is_temporal() for dtype in X.dtypes]
    if any(timed):
        raise TypeError(f"In {name}, {name_column(X, timed.index(True))} {_TIMES}")


def _check_finite(features: Features, given: Any, name: str) -> None:
    values = features.values if isinstance(features, Csr) else features.ravel()
    if is_tame(values):
        return
    first = int(np.argmin(np.abs(values) < LARGEST))
    if isinstance(features, Csr):
        row, column = features.owners()[first], features.columns[first]
    else:
        row, column = divmod(first, features.shape[1])
    value = values[first]
    fault = "NaN" if np.isnan(value) else "infinity"
    if np.isfinite(value):
        fault = f"{value:g}, too large to square,"
    raise ValueError(f"{name} contains {fault} at row {row}, {name_column(given, column)}.")


def _first_non_number(array: Any, given: Any, name: str) -> str:
    for position, value in np.ndenumerate(array.astype(object)):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, _NOT_NUMBERS):
                float(np.nan if value is None else value)
                continue
        place = (
            f"row {position[0]}, {name_column(given, position[1])} of " if array.ndim == 2 else ""
        )
        return f"{name} must be numeric, but {place}{name} holds {brief(value)}."
    return f"{name} must be numeric."
