"""How splkit's functions are compiled and cached.

Kernels release the GIL and never use ``parallel=True``, whose thread pools hang after a fork
or abort under concurrent callers. They never use ``fastmath``, which drops NaN checks and
lets a sum's order depend on the call site.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from splkit._jit.cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

ENTRY_POINTS: dict[str, Any] = {}
"""Every ``compiled`` function that has been imported, by module and name."""
_CACHES: list[DiskCache] = []


def compiled(function: Function) -> Function:
    """Compile an entry point on its first call, and keep the machine code on disk."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_interpret)
    name = f"{function.__module__}.{function.__name__}"
    dispatcher = ENTRY_POINTS[name] = numba.njit(function, nogil=True, **_OPTIONS)
    _CACHES.append(DiskCache(name, dispatcher))
    return cast(Function, dispatcher)


def _refuse_to_interpret(*_: Any) -> None:
    raise RuntimeError(
        "NUMBA_DISABLE_JIT is set, but splkit's kernels use vector instructions that only run "
        "compiled. Unset it before Python starts."
    )


def all_saved() -> bool:
    """Say whether everything that this process has compiled is on disk for the next one."""
    return all(cache.is_complete() for cache in _CACHES)


def inner(function: Function) -> Function:
    """Make a function callable from compiled code. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def hot(function: Function) -> Function:
    """Like ``inner``, for an innermost function that neither allocates nor returns an array.

    It is inlined, and does without the atomic reference counts that each slice would cost.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))
