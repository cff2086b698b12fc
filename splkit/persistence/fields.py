"""Take values from a file's records, refusing any that inner code could not trust."""

import sys
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from splkit._estimator import parameters
from splkit._estimator.inputs import LARGEST
from splkit._typing import Indexes, Mask, Matrix

Record: TypeAlias = dict[str, Any]

FINITE = sys.float_info.max
_TYPE_CODES = {"bools": "?", "integers": np.typecodes["Integer"], "doubles": "d"}


class Fields:
    """One record. In a shape, None stands for any length. Limits are inclusive."""

    def __init__(self, record: Any, path: str) -> None:
        if not isinstance(record, dict):
            raise ValueError(f"{path} must be a record.")
        self._record, self._path = record, path

    def __getitem__(self, name: str) -> Any:
        """Return a field unchecked, or None if it is absent."""
        return self._record.get(name)

    def __contains__(self, name: str) -> bool:
        return self[name] is not None

    def require(self, holds: Any, name: str, rule: str) -> None:
        """Refuse the file unless something holds of a field."""
        if not holds:
            raise ValueError(f"{self._place(name)} must {rule}.")

    def record(self, name: str) -> "Fields":
        return Fields(self[name], self._place(name))

    def records(self, name: str, fewest: int, most: int) -> list["Fields"]:
        items = self[name]
        fits = isinstance(items, list) and fewest <= len(items) <= most
        self.require(fits, name, f"list from {fewest} to {most} records")
        return [Fields(item, self._place(f"{name}[{at}]")) for at, item in enumerate(items)]

    def flag(self, name: str) -> bool:
        return parameters.flag(self._place(name), self[name])

    def choice(self, name: str, options: Collection[str]) -> str:
        return parameters.choice(self._place(name), self[name], options)

    def integer(self, name: str, low: int, high: int) -> int:
        return parameters.integer(self._place(name), self[name], low, high)

    def number(self, name: str, low: float, high: float = FINITE) -> float:
        return parameters.number(self._place(name), self[name], low, high)

    def flags(self, name: str, *shape: int | None) -> Mask:
        return self._array(name, "bools", shape)

    def findings(self, name: str, *shape: int | None) -> Matrix:
        """Return floats that are only shown to the user, and so may be infinite or NaN."""
        return self._array(name, "doubles", shape)

    def reals(
        self, name: str, *shape: int | None, low: float | None = None, high: float = LARGEST
    ) -> Matrix:
        """Return floats within limits, which by default lie evenly about zero."""
        values = self._array(name, "doubles", shape)
        return self._within(name, values, -high if low is None else low, high)

    def integers(self, name: str, *shape: int | None, low: int = 0, high: int) -> Indexes:
        values = self._array(name, "integers", shape).astype(np.int64, copy=False)
        return self._within(name, values, low, high)

    def onto(self, name: str, length: int | None, count: int) -> Indexes:
        """Return indexes that point at each of ``count`` things at least once."""
        indexes = self.integers(name, length, high=count - 1)
        self.require(np.bincount(indexes, minlength=count).all(), name, "leave no index out")
        return indexes

    def counts(self, name: str, n_parts: int, total: int) -> Indexes:
        """Return the sizes of the parts of a whole."""
        counts = self.integers(name, n_parts, high=total)
        self.require(counts.sum() == total, name, f"sum to {total}")
        return counts

    def _array(self, name: str, element: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        array = self[name]
        is_typed = isinstance(array, np.ndarray) and array.dtype.char in _TYPE_CODES[element]
        self.require(is_typed, name, f"be an array of {element}")
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        self.require(fits, name, f"have shape {shape}, not {array.shape}".replace("None", "any"))
        return np.ascontiguousarray(array)

    def _within(self, name: str, array: NDArray[Any], low: float, high: float) -> NDArray[Any]:
        inside = not array.size or (low <= array.min() and array.max() <= high)
        self.require(inside, name, f"hold only numbers from {low:g} to {high:g}")
        return array

    def _place(self, name: str) -> str:
        return f"{self._path}.{name}"
