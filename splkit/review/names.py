"""What the caller calls the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from splkit._estimator.inputs import library
from splkit._estimator.messages import brief
from splkit._estimator.stored import Via, require, stored
from splkit._typing import Indexes, Labels
from splkit.data.cells import plain_name, read_cell


def _storable(names: Labels | None, _: Any) -> Any:
    """Turn names that a file has no type for, such as periods, into their text."""
    if names is None or names.dtype != object:
        return names
    return np.fromiter(map(plain_name, names), object, len(names))


@stored("row names")
@dataclass(frozen=True)
class RowNames:
    """The names of the rows: a pandas index, or else their positions."""

    count: int
    index: Annotated[Labels | None, Via(Any, _storable)]

    @classmethod
    def of(cls, source: Any, count: int) -> "RowNames":
        """Name the rows as the caller's frame or series does."""
        if library(source) != "pandas":
            return cls(count, None)
        if not source.index.is_unique:
            repeated = source.index[source.index.duplicated()].tolist()[0]
            raise ValueError(
                f"The index holds {brief(repeated)} more than once, so it cannot name the rows. "
                "Call reset_index(drop=True) first."
            )
        return cls(count, source.index.to_numpy().copy())

    def __getitem__(self, positions: Indexes) -> Labels:
        return positions if self.index is None else self.index[positions]

    def listed(self, positions: Indexes) -> list[Any]:
        """Return some names as a list. NumPy would turn fine dates into whole numbers."""
        names = self[positions]
        return list(names) if names.dtype.kind in "Mm" else names.tolist()

    def find(self, names: Sequence[Any]) -> Indexes:
        """Return the position of each named row."""
        positions = [self._position(name) for name in names]
        if None in positions:
            known = (
                f"its position, from 0 to {self.count - 1:,}"
                if self.index is None
                else f"its label in the frame's index, such as {brief(plain_name(self.index[0]))}"
            )
            unknown = names[positions.index(None)]
            raise ValueError(f"There is no row {brief(unknown)}. A row is named by {known}.")
        return np.array(positions, np.int64)

    def _position(self, name: Any) -> int | None:
        if self.index is not None:
            return self._places.get(_key(name), self._places.get(_key(plain_name(name))))
        kind, number = read_cell(name)
        is_position = kind == "number" and number % 1 == 0 and 0 <= number < self.count
        return int(number) if is_position else None

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {_key(name): place for place, name in enumerate(self.index)}  # type: ignore[arg-type]

    def _check_loaded(self) -> None:
        if self.index is not None:
            is_whole = isinstance(self.index, np.ndarray) and len(self.index) == self.count
            require(is_whole and len(self._places) == self.count, "index", "name each row once")


def _key(name: Any) -> Any:
    """Return a key that is equal for equal names, whichever library's type they have."""
    if isinstance(name, tuple):
        return tuple(map(_key, name))
    kind, plain = read_cell(name)
    return kind, plain if kind not in ("gap", "other") else str(name)
