"""Quote a user's values in an error, which should stay short however large they are."""

from typing import Any


def brief(value: Any) -> str:
    """Return ``repr(value)``, without its middle if it is long."""
    return shorten(repr(value), 160)


def shorten(text: str, longest: int) -> str:
    """Keep about ``longest`` characters of a text, from both its ends."""
    end = longest // 4
    return text if len(text) <= longest else f"{text[: 3 * end]} ... {text[-end:]}"
