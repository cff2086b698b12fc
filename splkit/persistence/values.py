"""Parameters and labels, which may be of many types and must come back as the same ones.

A value that JSON has no type for is written ``{"type": name, "value": content}``. A name only ever
selects from the tables here.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier
from splkit._estimator.stored import PARTS, require
from splkit.persistence.container import is_portable
from splkit.self_paced.regularizers import BUILT_IN

_TWISTER_WORDS = 624


def describe_value(value: Any, place: str) -> Any:
    """Return a value as a file holds it, or refuse it, naming the ``place`` where it was found."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [describe_value(item, place) for item in value]
    if isinstance(value, np.ndarray) and value.ndim <= 1 and _is_raw(value):
        return np.asarray(value)
    name, content = _tagged(value, place)
    return {"type": name, "value": content}


def restore_value(stored: Any) -> Any:
    """Return the value that ``describe_value`` described."""
    if isinstance(stored, list):
        return [restore_value(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    classes, content = _classes(), stored.get("value")
    name = parameters.choice("A value's type", stored.get("type"), [*_BUILDERS, *classes])
    if name in classes:
        return restore_parameters(classes[name], content)
    form, build = _BUILDERS[name]
    require(isinstance(content, form), f"A {name}'s value", f"be a {form.__name__}")
    return build(restore_value(content))


def restore_parameters(kind: type, given: Any) -> Any:
    """Build an object. A parameter that is newer than the file takes its default."""
    require(isinstance(given, dict), f"A {kind.__name__}'s parameters", "be a record")
    return kind(**{name: restore_value(each) for name, each in given.items()})


def refusal(value: Any, place: str) -> TypeError:
    """Return the error for something that the format cannot hold."""
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if isinstance(value, np.ndarray):
        name += f" of dtype {value.dtype} and shape {value.shape}"
    if base := next((name for name, each in _classes().items() if each in kind.__mro__[1:]), None):
        name += f", a subclass of {base}"
    return TypeError(
        f"Cannot save {place}, of type {name}. A model file holds only plain data and splkit's own "
        "classes, so that loading it runs no code. Use pickle for this model."
    )


def _classes() -> dict[str, type]:
    """Return the classes that are stored as their parameters: estimators and regularisers."""
    estimators = {name: kind for name, kind in PARTS.items() if issubclass(kind, Classifier)}
    return estimators | {kind.__name__: kind for kind in BUILT_IN.values()}


def _is_raw(value: Any) -> bool:
    return value.dtype.kind != "T" and is_portable(value.dtype)


def _tagged(value: Any, place: str) -> tuple[str, Any]:
    kind = type(value)
    if tag := next((name for name, each in _classes().items() if each is kind), None):
        given = value.get_params(False) if isinstance(value, Classifier) else vars(value)
        described = {name: describe_value(each, f"{place}.{name}") for name, each in given.items()}
        return tag, described
    if kind is float:
        return "float", repr(value)
    if kind is bytes:
        return "bytes", value.hex()
    if kind is tuple:
        return "tuple", describe_value(list(value), place)
    if isinstance(value, Mapping):
        return "dict", describe_value([list(pair) for pair in value.items()], place)
    if isinstance(value, np.generic) and _is_raw(np.asarray(value)):
        return "scalar", np.asarray(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OT":
        return "objects", describe_value(value.tolist(), f"an item of {place}")
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        state = value.bit_generator.state
        words = state["state"]
        return "Generator", [words["state"], words["inc"], state["has_uint32"], state["uinteger"]]
    if kind is np.random.RandomState and value.get_state(False)["bit_generator"] == "MT19937":
        return "RandomState", list(value.get_state()[1:])
    raise refusal(value, place)


def _generator(content: list[Any]) -> np.random.Generator:
    state, increment, has_spare, spare = content
    generator = np.random.Generator(np.random.PCG64(0))
    generator.bit_generator.state = {
        "bit_generator": "PCG64",
        # An even increment can give a stream of zeros, on which NumPy's sampling never ends.
        "state": {"state": state, "inc": increment | 1},
        "has_uint32": has_spare,
        "uinteger": spare,
    }
    return generator


def _random_state(content: list[Any]) -> np.random.RandomState:
    key, position, has_spare, spare = content
    # NumPy reads the key at any position that it is given, and a key of zeros yields only zeros.
    position = parameters.integer("A RandomState's position", position, 0, _TWISTER_WORDS)
    if np.shape(key) != (_TWISTER_WORDS,) or not np.any(key[1:]):
        raise ValueError(f"A RandomState's key must be {_TWISTER_WORDS} words, not all zero.")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", key, position, has_spare, spare))
    return random


_BUILDERS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "float": (str, float),
    "bytes": (str, bytes.fromhex),
    "tuple": (list, tuple),
    "dict": (list, dict),
    "scalar": (np.ndarray, lambda array: array.reshape(())[()]),
    "objects": (list, lambda items: np.fromiter(items, object, len(items))),
    "Generator": (list, _generator),
    "RandomState": (list, _random_state),
}
