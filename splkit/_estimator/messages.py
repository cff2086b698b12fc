"""Quote a user's values in an error, which should stay short however large they are."""

from typing import Any

_LONGEST = 160


def brief(value: Any) -> str:
    """Return ``repr(value)``, without its middle if it is long."""
    text, end = repr(value), _LONGEST // 4
    return text if len(text) <= _LONGEST else f"{text[: 3 * end]} ... {text[-end:]}"
