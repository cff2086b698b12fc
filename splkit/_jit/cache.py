"""Compiled code on disk: a sealed file for each specialisation of each kernel.

Numba's own cache will not read a folder that it cannot write, raises on a damaged file, misses
an edit to a callee in another file, and has an index that processes compiling at once can cross.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import uuid
from importlib import resources
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_SEAL_BYTES = hashlib.sha256().digest_size


class DiskCache(NullCache):
    """Reads from any of the ``folders``, and writes to the first that allows it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.unsaved = False
        """Whether some code was compiled that no folder would take."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                sealed = path.read_bytes()
                if sealed[:_SEAL_BYTES] == _seal(code := sealed[_SEAL_BYTES:]):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        portable = not result.library.has_dynamic_globals  # Those are this process's addresses.
        for path in self._paths(signature, result.codegen) if portable else ():
            # A Ctrl-C that lands inside LLVM leaves no code to save, and Numba raises.
            with contextlib.suppress(OSError, RuntimeError):
                code = dumps(result._reduce())
                _write_whole(path, _seal(code) + code)
                return
        self.unsaved = True

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        target = sys.implementation.cache_tag, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        variant = hashlib.sha256(repr([*map(str, signature), target]).encode()).hexdigest()
        return [folder / f"{self._name}-{variant[:16]}.nbc" for folder in folders()]


def folders() -> list[Path]:
    """Return ``NUMBA_CACHE_DIR`` if it is set; or else the package's folder, then the user's."""
    own = f"splkit-{_edition().hex()[:16]}"  # Several installs may share a folder.
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, own)]
    usual = Path(__file__).with_name("__pycache__"), Path(user_cache_dir("numba", False), own)
    return [folder for folder in usual if folder.is_absolute()]  # With no home, "~" stays as is.


def _write_whole(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A file from tempfile would be private, and the user who builds is seldom the one who runs.
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _seal(code: bytes) -> bytes:
    """Return a checksum that fails if the code is damaged, or was compiled from other sources."""
    return hashlib.sha256(_edition() + code).digest()


@functools.cache
def _edition() -> bytes:
    """Hash the compiler's version and every kernel's source. File times do not survive a copy."""
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    sources = b"".join(file.read_bytes() for file in files if file.name.endswith((".py", ".pyc")))
    return hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode() + sources).digest()
