"""How a fitted part declares what a model file holds of it.

A *part* is a dataclass, a named tuple or an estimator that ``@stored`` has registered. Its
annotations are the declaration. An estimator's are those whose names begin or end with ``_``::

    @stored("ramps")
    class Ramps(NamedTuple):
        columns: Annotated[Indexes, Shape("n_ramps"), Below("n_features")]
        low: Annotated[Vector, Shape("n_ramps")]

A field is a bool, int, float, str, ``Literal``, array, part, or a list, tuple or union of those. A
base class stands for any part derived from it, and ``Any`` for whatever a parameter may be.
A field that equals its scalar default is left out, so a default is part of the format.

Fields load in order. The first use of a dimension's name binds it, for the rest of that part and
for the parts inside it. An estimator starts afresh, with ``n_features`` and ``n_classes``.
Once loaded, a part's ``_check_loaded``, if it has one, checks what annotations cannot say.
"""

import dataclasses
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

from splkit._typing import Indexes, Labels

Class = TypeVar("Class", bound=type)
Size: TypeAlias = int | str | Callable[[Any], int]
"""A number, a dimension's name, or a function of an object that has the dimensions and the
earlier fields as attributes."""

PARTS: dict[str, type] = {}
OWNERS: dict[type, Any] = {}
FINITE = sys.float_info.max


def stored(name: str) -> Callable[[Class], Class]:
    """Register a class under the name that files know it by."""

    def register(kind: Class) -> Class:
        if PARTS.setdefault(name, kind) is not kind:
            raise TypeError(f"Two parts are named {name!r}.")
        if dataclasses.is_dataclass(kind):
            kind.__getstate__ = _without_caches  # type: ignore[method-assign]
        return kind

    return register


def stored_as(part: type) -> Callable[[Class], Class]:
    """Register a class that is not an estimator, and whose pickled state is one ``part``.

    A file holds that part alone, and loading passes it to ``__setstate__``.
    """

    def register(kind: Class) -> Class:
        OWNERS[part] = kind
        return kind

    return register


def _without_caches(self: Any) -> dict[str, Any]:
    """Pickle only the fields. What is cached may depend on the processor's vector width."""
    return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}


def require(holds: Any, name: str, rule: str) -> None:
    """Refuse a file unless something holds of a field."""
    if not holds:
        raise ValueError(f"{name} must {rule}.")


class Shape:
    """An array's shape, a list's length or an integer's value. None allows any."""

    def __init__(self, *sizes: Size | None) -> None:
        self.sizes = sizes


@dataclass(frozen=True)
class Within:
    """Inclusive limits on numbers, or on a list's length.

    Without them, floats must be small enough to square and integers must not be negative.
    """

    low: float
    high: float


@dataclass(frozen=True)
class Below:
    """Indexes into ``count`` things."""

    count: Size
    low: int = 0


class Given:
    """Dimensions as a nested part is to see them."""

    def __init__(self, **sizes: Size) -> None:
        self.sizes = sizes


@dataclass(frozen=True)
class Via:
    """Store a field in another ``form``. Each conversion takes the value, and then its owner."""

    form: Any
    write: Callable[[Any, Any], Any] = lambda value, _: value
    read: Callable[[Any, Any], Any] = lambda value, _: value


SHARED = "shared"
"""One object that several such fields of a model hold is stored once."""
IF_SET = "if set"
"""An attribute that only some fits set."""
UNCHECKED = Within(-math.inf, math.inf)
"""Floats that are only shown to the user, and so may be infinite or NaN."""
SHARE = Within(0, 1)

RowLabels: TypeAlias = Annotated[
    Labels,
    Via(
        Annotated[Indexes, Shape("n_rows"), Below("n_classes")],
        lambda labels, model: np.searchsorted(model.classes_, labels),
        lambda codes, model: model.classes_[codes],
    ),
]
"""One of ``classes_`` for each training row."""
