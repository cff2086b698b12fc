"""How splkit's functions are compiled and cached.

Kernels release the GIL and never use ``parallel=True``, whose thread pools hang after a fork
or abort under concurrent callers. They never use ``fastmath``, which drops NaN checks and
lets a sum's order depend on the call site.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from importlib import resources
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile an entry point on its first call, and keep the machine code on disk."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    # With nowhere to write, each process compiles for itself.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Make a function callable from compiled code. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def hot(function: Function) -> Function:
    """Like ``inner``, for an innermost function that neither allocates nor returns an array.

    It is inlined, and does without the atomic reference counts that each slice would cost.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


class _ForgivingCache(FunctionCache):
    """Numba's disk cache, where any failure is a miss and any edit of a kernel invalidates."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba alone would miss a change to a callee in another file.
        return (*super()._index_key(sig, codegen), _source_digest())


@functools.cache
def _source_digest() -> str:
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    sources = (file.read_bytes() for file in files if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).hexdigest()
