"""The errors and warnings that splkit adds to Python's own.

Where scikit-learn is loaded, one with a namesake there can also be caught or filtered as that.
"""

import functools
import sys
from typing import Any

__all__ = ["ConvergenceWarning", "DataConversionWarning", "ModelFileError", "NotFittedError"]


class _Namesake(Exception):
    """An exception whose instances also belong to scikit-learn's class of the same name."""

    def __new__(cls: Any, *args: Any) -> Any:
        theirs = getattr(sys.modules.get("sklearn.exceptions"), cls.__name__, Exception)
        return super().__new__(cls if issubclass(cls, theirs) else _both(cls, theirs), *args)

    def __reduce__(self) -> Any:
        # The joint class has no importable name, so pickle asks for ours and gets it anew.
        return globals()[type(self).__name__], self.args


@functools.cache
def _both(ours: type, theirs: type) -> Any:
    return type(ours.__name__, (ours, theirs), {"__module__": __name__})


class NotFittedError(_Namesake, ValueError, AttributeError):
    """An estimator was used before ``fit``."""


class ConvergenceWarning(_Namesake, UserWarning):
    """A solver stopped short of its tolerance. The model is usable, but not the optimum."""


class DataConversionWarning(_Namesake, UserWarning):
    """An input had to be reshaped."""


class ModelFileError(ValueError):
    """A file is damaged, inconsistent, not a splkit model, or in a newer format."""
