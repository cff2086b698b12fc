"""The public door: a model and a path in, and one kind of error out."""

import os
from pathlib import Path
from typing import Any

from splkit._estimator.base import Classifier
from splkit.exceptions import ModelFileError
from splkit.persistence import container
from splkit.persistence.atomic import write_atomically
from splkit.persistence.migrations import migrate
from splkit.persistence.records import describe, restore

# Python, NumPy and the estimators' own checks each refuse a bad value in their own way.
_REFUSALS = (ValueError, TypeError, OverflowError, RecursionError)
_LONGEST_REASON = 400  # A reason may quote the file.


def save(model: Classifier, path: str | os.PathLike[str]) -> None:
    """Write a fitted splkit classifier to a file that every later version of splkit can open.

    The file is replaced in one step: if saving fails, whatever was at ``path`` is still there.

    Raises
    ------
    TypeError
        If the model is or holds something that only pickle can store, such as a function.
    ValueError
        If the model is not fitted, or its parameters have since been set to contradict the fit.
    """
    record = describe(model)
    try:
        restore(record)
    except _REFUSALS as error:
        raise ValueError(f"Cannot save a model that would not load: {error}") from error
    write_atomically(Path(path), container.encode(record))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the classifier that ``save`` wrote to a file. No code in the file is ever run.

    Raises
    ------
    splkit.exceptions.ModelFileError
        If the file is damaged, inconsistent, not a model file, or in a newer format.
    """
    with Path(path).open("rb") as file:
        try:
            return restore(migrate(*container.read(file)))
        except _REFUSALS as error:
            raise ModelFileError(
                f"Cannot load {file.name}: {error!s:.{_LONGEST_REASON}}"
            ) from error
