"""``save`` and ``load``. Whatever is wrong with a file, ``load`` raises one kind of error."""

import os
from pathlib import Path
from typing import Any

from splkit._estimator.base import Classifier
from splkit.exceptions import ModelFileError
from splkit.persistence import container
from splkit.persistence.atomic import write_atomically
from splkit.persistence.migrations import migrate
from splkit.persistence.records import describe, restore
from splkit.review import Review

# Python, NumPy and the estimators' own checks each refuse a bad value in their own way.
_REFUSALS = (ValueError, TypeError, OverflowError, RecursionError)
_LONGEST_REASON = 400  # A reason may quote the file.


def save(model: Classifier | Review, path: str | os.PathLike[str]) -> None:
    """Write a fitted classifier or a review to a file that every later version of splkit opens.

    The file is replaced in one step: if saving fails, whatever was at ``path`` is still there.

    Parameters
    ----------
    model : fitted splkit classifier or Review
        A review is saved with its rows, its labels and every answer.
    path : str or path-like
        The file to write.

    Raises
    ------
    TypeError
        If the model is or holds something that only pickle can store, such as a function.
    ValueError
        If the model is not fitted, or its parameters have since been set to contradict the fit.

    See Also
    --------
    load : Read the file.

    Examples
    --------
    >>> import pathlib, tempfile, splkit
    >>> model = splkit.SVC().fit([[0.0], [1.0]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     splkit.save(model, path := pathlib.Path(folder, "model.splkit"))
    ...     splkit.load(path).predict([[0.9]]).tolist()
    ['yes']
    """
    record = describe(model)
    try:
        restore(record)
    except _REFUSALS as error:
        raise ValueError(f"Cannot save a model that would not load: {error}") from error
    write_atomically(Path(path), container.encode(record))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the classifier or review that ``save`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Raises
    ------
    splkit.exceptions.ModelFileError
        If the file is damaged, inconsistent, not a model file, or in a newer format.

    See Also
    --------
    save : Write the file. It has an example of both.
    """
    with Path(path).open("rb") as file:
        try:
            return restore(migrate(*container.read(file)))
        except _REFUSALS as error:
            raise ModelFileError(
                f"Cannot load {file.name}: {error!s:.{_LONGEST_REASON}}"
            ) from error
