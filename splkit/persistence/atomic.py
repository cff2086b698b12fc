"""Replace a file in one step, so that a reader or a crash finds either the old one or the new."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_NEW_FILE_MODE = 0o666  # The umask narrows it.
_TEMPORARY = ".splkit-{}.tmp"
_ABANDONED_AFTER = 3600  # Seconds without a write. Any less could be another process's slow save.


def write_atomically(path: Path, chunks: Iterable[Any]) -> None:
    """Write buffers to ``path``. Like ``open``, follow links and keep an old file's permissions."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / _TEMPORARY.format(os.urandom(8).hex())
    mode = _mode_to_keep(target)
    _remove_abandoned(target.parent)

    def create(name: str, flags: int) -> int:
        try:
            return os.open(name, flags, _NEW_FILE_MODE if mode is None else mode)
        except OSError as error:  # The user has never heard of the temporary name.
            raise OSError(error.errno, error.strerror, str(path)) from None

    try:
        with open(temporary, "xb", opener=create) as file:
            if mode is not None:
                os.chmod(temporary, mode)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
    _sync_directory(target.parent)


def _remove_abandoned(directory: Path) -> None:
    """Delete the temporary files of saves that were killed, and so could not delete their own."""
    for temporary in directory.glob(_TEMPORARY.format("[0-9a-f]" * 16)):
        with contextlib.suppress(OSError):  # It is another user's, or has just gone.
            if time.time() - temporary.stat().st_mtime > _ABANDONED_AFTER:
                temporary.unlink()


def _mode_to_keep(target: Path) -> int | None:
    """Return an old file's permissions. A rename would also replace what ``open`` respects."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError(
            errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a file", str(target)
        )
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "The file is read-only", str(target))
    return stat.S_IMODE(mode)


def _sync_directory(directory: Path) -> None:
    """Make a rename outlast a power cut. Windows and some network file systems have no way to."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
