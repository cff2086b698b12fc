"""Read one value of a table, whichever library or Python type it came in."""

import datetime as dt
import functools
import math
import numbers
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

import numpy as np

from splkit._estimator.inputs import LARGEST

GAP = "gap", math.nan
_GAP_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_EPOCH, _SECOND = dt.datetime(1970, 1, 1), dt.timedelta(seconds=1)


def read_cell(value: Any) -> tuple[str, Any]:
    """Return a value's kind, and the value as a plain number, string or bytes.

    The kinds are "number", "boolean", "date", "duration", "text", "gap" and "other".
    """
    of: type = type(value)
    kind, convert = _reader(of)
    value = convert(value)
    return (kind, value) if kind == "text" or abs(value) < LARGEST else GAP


def plain_name(name: Any) -> Any:
    """Return a name in a type that a model file can hold: a number, text or a tuple of those."""
    if isinstance(name, tuple):
        return tuple(map(plain_name, name))
    kind, plain = read_cell(name)
    return plain if kind in ("text", "number", "boolean") else str(name)


def seconds(times: Any) -> Any:
    """Return NumPy's dates or durations in seconds, rounded alike whatever their unit."""
    whole, second = times.astype(f"{times.dtype.kind}8[s]"), np.timedelta64(1, "s")
    return whole.astype(np.int64) + (times - whole) / second


@functools.lru_cache(256)
def _reader(of: type) -> tuple[str, Callable[[Any], Any]]:
    if of.__name__ in _GAP_TYPES:
        return "gap", lambda _: math.nan
    readers: list[tuple[Any, str, Callable[[Any], Any]]] = [
        (str, "text", str.__str__),
        (bytes, "text", bytes),
        (bool | np.bool_, "boolean", bool),
        (np.datetime64, "date", lambda time: float(seconds(time))),
        (np.timedelta64, "duration", lambda time: float(seconds(time))),
        (dt.datetime, "date", _instant),
        (dt.date, "date", lambda day: _duration(day - _EPOCH.date())),
        (dt.time, "duration", lambda time: _instant(dt.datetime.combine(_EPOCH, time))),
        (dt.timedelta, "duration", _duration),
        (numbers.Integral, "number", int),
        (numbers.Real | Decimal, "number", float),
        (Collection | numbers.Complex, "other", lambda _: 0),
        (object, "text", str),  # Such as an interval, a UUID or a member of an enumeration.
    ]
    return next((kind, convert) for types, kind, convert in readers if issubclass(of, types))


def _instant(time: dt.datetime) -> float:
    """Return the seconds since 1970. A time without a zone is taken as UTC."""
    return _duration(time - _EPOCH.replace(tzinfo=time.tzinfo and dt.timezone.utc))


def _duration(span: dt.timedelta) -> float:
    whole, rest = divmod(span, _SECOND)
    return whole + rest / _SECOND
