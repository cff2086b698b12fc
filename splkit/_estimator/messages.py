"""Errors that stay short however large a user's values are, and warnings at the user's line."""

import inspect
import warnings
from typing import Any


def warn(warning: Warning) -> None:
    """Issue a warning from the line that called splkit."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("splkit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def brief(value: Any) -> str:
    """Return ``repr(value)``, without its middle if it is long."""
    return shorten(repr(value), 160)


def shorten(text: str, longest: int) -> str:
    """Keep about ``longest`` characters of a text, from both its ends."""
    end = longest // 4
    return text if len(text) <= longest else f"{text[: 3 * end]} ... {text[-end:]}"
