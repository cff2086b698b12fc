"""Turn parts into records of JSON's types and arrays, and back, as their declarations say.

``splkit._estimator.stored`` describes those. Reading checks every field against its own.
"""

import functools
import inspect
import operator
import sys
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray

from splkit._estimator import parameters
from splkit._estimator.base import Classifier
from splkit._estimator.inputs import LARGEST
from splkit._estimator.stored import (
    IF_SET,
    OWNERS,
    PARTS,
    SHARED,
    UNCHECKED,
    Below,
    Given,
    Shape,
    Via,
    Within,
    require,
)
from splkit._typing import Indexes, Mask, Matrix
from splkit.persistence.values import describe_value, refusal, restore_parameters, restore_value

Marks: TypeAlias = dict[Any, Any]

# For each kind of array: its type in memory, and NumPy's codes for those it may have in a file.
_ARRAYS: dict[Any, tuple[type, str]] = {
    Matrix: (np.float64, "d"),
    Mask: (np.bool_, "?"),
    Indexes: (np.int64, np.typecodes["Integer"]),
    NDArray[np.int32]: (np.int32, np.typecodes["Integer"]),
}
_SCALARS = (NoneType, bool, int, float, str)


def describe(model: Any) -> Any:
    """Return the record of a fitted classifier, or of an object that ``stored_as`` registered."""
    state = model.__getstate__() if isinstance(model, tuple(OWNERS.values())) else model
    return _Writer().write(state, _roots(), None, "the model")


def restore(record: Any) -> Any:
    """Return what a record describes."""
    with np.errstate(all="ignore"):
        state = _Reader().read(record, _roots(), _Scope({}), "model")
    if (owner := OWNERS.get(type(state))) is None:
        return state
    model = owner.__new__(owner)
    model.__setstate__(state)
    return model


def _roots() -> Any:
    """Return the union of the parts that may be all that a file holds."""
    return functools.reduce(operator.or_, OWNERS, Classifier)


class _Writer:
    def __init__(self) -> None:
        self._shared: list[Any] = []

    def write(self, value: Any, hint: Any, owner: Any, place: str) -> Any:
        kind, marks = _split(hint)
        if SHARED not in marks or value is None:
            return self._write(value, kind, marks, owner, place)
        for number, earlier in enumerate(self._shared):
            if earlier is value:
                return number
        record = self._write(value, kind, marks, owner, place)
        self._shared.append(value)
        return record

    def _write(self, value: Any, kind: Any, marks: Marks, owner: Any, place: str) -> Any:
        if value is None:
            return None
        if via := marks.get(Via):
            return self.write(via.write(value, owner), via.form, owner, place)
        if kind is Any:
            return describe_value(value, place)
        if isinstance(value, np.ndarray):
            return _narrowed(value) if value.dtype.kind == "i" else value
        if isinstance(value, (*_SCALARS, np.generic)):
            return value
        if type(value) in (list, tuple) and (lists := _lists(kind)):
            return [self.write(item, get_args(lists[0])[0], owner, place) for item in value]
        names = _parts(kind)
        if type(value) not in names:
            raise refusal(value, place)

        record: dict[str, Any] = {} if type(value) is _usual(kind) else {"is": names[type(value)]}
        writer = self
        if isinstance(value, Classifier):
            value._check_saved()
            writer, place = _Writer(), type(value).__name__
            record["params"] = describe_value(value, place)["value"]
        for name, (hint, default) in _fields(value.__class__).items():
            field = writer.write(getattr(value, name, None), hint, value, f"{place}.{name}")
            if not (isinstance(field, _SCALARS) and field == default):
                record[name.strip("_")] = field
        return record


class _Scope:
    """The dimensions that are bound so far, and the fields of one part that are loaded so far."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes = sizes
        self.fields: dict[str, Any] = {}

    @property
    def owner(self) -> SimpleNamespace:
        return SimpleNamespace(**self.sizes | self.fields)

    def size(self, size: Any) -> Any:
        return size(self.owner) if callable(size) else self.sizes.get(size, size)

    def given(self, marks: Marks) -> "_Scope":
        """Return the scope that a nested part starts with."""
        given = marks.get(Given, Given()).sizes
        return _Scope(self.sizes | {name: self.size(size) for name, size in given.items()})

    def match(self, shape: Shape, actual: tuple[int, ...], place: str) -> None:
        for size, length in zip(shape.sizes, actual, strict=False):
            if isinstance(size, str):
                self.sizes.setdefault(size, length)
        wanted = tuple(map(self.size, shape.sizes))
        fits = len(wanted) == len(actual) and all(
            size in (None, length) for size, length in zip(wanted, actual, strict=True)
        )
        require(fits, place, f"have shape {wanted}, not {actual}".replace("None", "any"))


class _Shared(NamedTuple):
    stored: Any
    value: Any
    sizes: dict[str, int]


class _Reader:
    def __init__(self) -> None:
        self._shared: dict[int, _Shared] = {}

    def read(self, stored: Any, hint: Any, scope: _Scope, place: str) -> Any:
        kind, marks = _split(hint)
        if stored is None and (IF_SET in marks or NoneType in _options(kind)):
            return None
        read = self._read_shared if SHARED in marks else self._read
        value = read(stored, kind, marks, scope, place)
        if Shape in marks:
            scope.match(marks[Shape], _shape_of(value), place)
        return value

    def _read_shared(self, stored: Any, kind: Any, marks: Marks, scope: _Scope, at: str) -> Any:
        """Read a value, or the number of one that was read before."""
        if type(stored) is int:
            number = parameters.integer(at, stored, 0, len(self._shared) - 1)
            stored = [*self._shared.values()][number].stored
        known = self._shared.get(id(stored))
        if known and (type(known.value), known.sizes) == (kind, scope.given(marks).sizes):
            return known.value
        value = self._read(stored, kind, marks, scope, at)  # It must suit this place too.
        known = self._shared.setdefault(
            id(stored), _Shared(stored, value, scope.given(marks).sizes)
        )
        require(type(known.value) is type(value), at, "be of one type wherever it is shared")
        return known.value

    def _read(self, stored: Any, kind: Any, marks: Marks, scope: _Scope, at: str) -> Any:
        if via := marks.get(Via):
            return via.read(self.read(stored, via.form, scope, at), scope.owner)
        if kind is Any:
            return restore_value(stored)
        if isinstance(stored, dict) and (names := _parts(kind)):
            name = stored.get("is", names.get(_usual(kind)))
            chosen = PARTS[parameters.choice(f"{at}.is", name, names.values())]
            return self._part(stored, chosen, scope.given(marks), at)
        if isinstance(stored, list) and (lists := _lists(kind)):
            low, high = _limits(int, marks, scope)
            require(low <= len(stored) <= high, at, f"list from {low} to {high} items")
            item, sequence = get_args(lists[0])[0], get_origin(lists[0])
            scope = scope.given(marks) if Given in marks else scope
            return sequence(self.read(x, item, scope, f"{at}[{n}]") for n, x in enumerate(stored))
        for option in _options(kind):
            if option in _ARRAYS and isinstance(stored, np.ndarray):
                return _array(stored, *_ARRAYS[option], marks, scope, at)
            if get_origin(option) is Literal and isinstance(stored, str):
                return parameters.choice(at, stored, get_args(option))
            if option in (bool, str) and isinstance(stored, option):
                return stored
            if option in (int, float) and isinstance(stored, int | float | np.number):
                check = parameters.integer if option is int else parameters.number
                return check(at, stored, *_limits(option, marks, scope))
        wanted = "a record" if _parts(kind) else "of its declared type"
        raise ValueError(f"{at} must be {wanted}, not {type(stored).__name__}.")

    def _part(self, record: dict[str, Any], kind: Any, scope: _Scope, place: str) -> Any:
        is_model = issubclass(kind, Classifier)
        reader, scope = (_Reader(), _Scope({})) if is_model else (self, scope)
        for name, (hint, default) in _fields(kind).items():
            key = name.strip("_")
            value = reader.read(record.get(key, default), hint, scope, f"{place}.{key}")
            if value is not None or IF_SET not in _split(hint)[1]:
                scope.fields[name] = value
        if is_model:
            loaded = restore_parameters(kind, record.get("params"))
            vars(loaded).update(scope.fields)
        else:
            loaded = kind(**scope.fields)
        try:
            getattr(loaded, "_check_loaded", lambda: None)()
        except ValueError as error:
            raise ValueError(f"in {place}, {error}") from error
        return loaded


@functools.cache
def _fields(kind: type) -> dict[str, tuple[Any, Any]]:
    """Return each stored field's annotation, and what it is if a record leaves it out."""
    hints = get_type_hints(kind, include_extras=True)
    if issubclass(kind, Classifier):
        state = (name for name in hints if name != name.strip("_"))
        return {x: (hints[x], None) for x in state if get_origin(hints[x]) is not ClassVar}
    return {
        name: (hints[name], each.default if isinstance(each.default, _SCALARS) else None)
        for name, each in inspect.signature(kind).parameters.items()
    }


def _split(hint: Any) -> tuple[Any, Marks]:
    """Return a type and its marks, by their class or, if they are words, by themselves."""
    if get_origin(hint) is Annotated:
        kind, marks = _split(get_args(hint)[0])
        return kind, marks | {x if isinstance(x, str) else type(x): x for x in get_args(hint)[1:]}
    first, *others = _options(hint)
    if get_origin(first) is Annotated and others == [NoneType]:
        kind, marks = _split(first)
        return kind | None, marks
    return hint, {}


def _options(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _lists(kind: Any) -> list[Any]:
    return [each for each in _options(kind) if get_origin(each) in (list, tuple)]


def _parts(kind: Any) -> dict[type, str]:
    """Return the parts that may stand for a type, and their names."""
    bases = _options(kind)
    return {each: name for name, each in PARTS.items() if any(b in each.__mro__ for b in bases)}


def _usual(kind: Any) -> Any:
    """Return the part that a record need not name: the first that the annotation itself names."""
    return next((each for each in _options(kind) if each in PARTS.values()), None)


def _shape_of(value: Any) -> tuple[int, ...]:
    if hasattr(value, "shape"):
        return value.shape
    return (value if isinstance(value, int) else len(value),)


def _limits(element: type, marks: Marks, scope: _Scope) -> tuple[float, float]:
    if below := marks.get(Below):
        return below.low, scope.size(below.count) - 1
    is_float = issubclass(element, float)
    limits = marks.get(Within, Within(-LARGEST, LARGEST) if is_float else Within(0, sys.maxsize))
    return limits.low, limits.high


def _array(
    stored: NDArray[Any], element: type, codes: str, marks: Marks, scope: _Scope, at: str
) -> NDArray[Any]:
    require(stored.dtype.char in codes and stored.ndim, at, f"be an array of {element.__name__}")
    if stored.size and marks.get(Within) != UNCHECKED:
        low, high = _limits(element, marks, scope)
        inside = low <= stored.min().item() and stored.max().item() <= high
        require(inside, at, f"hold only numbers from {low:g} to {high:g}")
    return np.ascontiguousarray(stored, element)


def _narrowed(integers: NDArray[Any]) -> NDArray[Any]:
    """Return integers in the fewest bytes that hold them."""
    reach = max(-int(integers.min(initial=0)), int(integers.max(initial=0)) + 1)
    return integers.astype(np.min_scalar_type(-reach))
