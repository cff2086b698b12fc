"""Turn the arrays that users hold into the ones that inner code trusts, or say what is wrong."""

import reprlib
import sys
from typing import Any

import numpy as np

from splkit._estimator.messages import brief
from splkit._estimator.sparse import Csr, Features, densified, is_scipy_sparse
from splkit._typing import Indexes, Labels, Matrix, Vector

LARGEST = 1e150  # Squared distances must not overflow.
HEAVIEST = 1e50  # Weights are summed, divided by one another and multiplied by C.
_NARROW = 512  # Up to this many columns, sparse input is cheap to hold densely.
_WIDEST = 2**31 - 1  # Compiled code numbers the columns in 32 bits.


def as_features(X: Any, name: str = "X") -> Features:
    """Return a finite, non-empty matrix: a float64 array, or a ``Csr`` if sparse and wide.

    The result may share memory with ``X``, so nothing may write to it.
    """
    features: Features
    if is_scipy_sparse(X):
        _check_shape(X.shape, name)
        _refuse_complex(X, name)
        if X.shape[1] > _WIDEST:
            raise ValueError(f"{name} has {X.shape[1]:,} columns, but the most is {_WIDEST:,}.")
        features = Csr.from_scipy(X)
        features = densified(features) if features.width <= _NARROW else features
    else:
        features = as_floats(X, name)
        _check_shape(features.shape, name)
    _check_finite(features, X, name)
    return features


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """Like ``as_features``, for code that needs an array."""
    features = as_features(X, name)
    if isinstance(features, Csr):
        raise TypeError(
            f"{name} is sparse with {features.width} columns, and sparse input is only supported "
            f"here up to {_NARROW}. Reduce it first (TruncatedSVD, say), or pass {name}.toarray()."
        )
    return features


def as_floats(values: Any, name: str) -> Matrix:
    """Return an array of any shape in the one form that the kernels are compiled for."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill or drop them.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error
    _refuse_complex(array, name)
    _refuse_times(array, values, name)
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


def take_rows(X: Any, rows: Indexes) -> Any:
    """Return rows by position from an array, a CSR matrix or a data frame, in the same form."""
    return getattr(X, "iloc", X)[rows]


def column_names(X: Any) -> Labels | None:
    """Return a data frame's column names, if all of them are text."""
    names = list(getattr(X, "columns", ()))
    textual = names and all(isinstance(name, str) for name in names)
    return np.array(names, dtype=object) if textual else None


def name_column(X: Any, column: int) -> str:
    """Refer to a column as its owner would."""
    names = column_names(X)
    return f"column {column}" if names is None else f"column {brief(names[column])}"


def _check_shape(shape: tuple[int, ...], name: str) -> None:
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


def _refuse_times(array: Any, given: Any, name: str) -> None:
    advice = "holds dates or durations. Convert them to numbers first."
    # Beside numbers, Polars hands times over as counts of whatever unit they happen to have.
    for column, dtype in enumerate(given.dtypes if _is_polars_frame(given) else ()):
        if dtype.is_temporal():
            raise TypeError(f"In {name}, {name_column(given, column)} {advice}")
    if array.dtype.kind in "Mm":
        raise TypeError(f"{name} {advice}")


def _is_polars_frame(values: Any) -> bool:
    return isinstance(values, getattr(sys.modules.get("polars"), "DataFrame", ()))


def _check_finite(features: Features, given: Any, name: str) -> None:
    values = features.values if isinstance(features, Csr) else features.ravel()
    if not values.size or (values.min() > -LARGEST and values.max() < LARGEST):
        return
    first = int(np.argmin(np.abs(values) < LARGEST))
    if isinstance(features, Csr):
        row, column = features.owners()[first], features.columns[first]
    else:
        row, column = divmod(first, features.shape[1])
    value = values[first]
    fault = (
        "NaN"
        if np.isnan(value)
        else "infinity"
        if np.isinf(value)
        else f"{value:g}, too large to square,"
    )
    raise ValueError(f"{name} contains {fault} at row {row}, {name_column(given, column)}.")


def _first_non_number(array: Any, given: Any, name: str) -> str:
    for position, value in np.ndenumerate(array.astype(object)):
        try:
            float(np.nan if value is None else value)
        except (TypeError, ValueError):
            place = (
                f"row {position[0]}, {name_column(given, position[1])} of "
                if array.ndim == 2
                else ""
            )
            return f"{name} must be numeric, but {place}{name} holds {reprlib.repr(value)}."
    return f"{name} must be numeric."
