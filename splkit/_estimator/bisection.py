"""Find where a monotone function of one number crosses zero."""

from collections.abc import Callable
from typing import Any

import numpy as np


def bisect(too_high: Callable[[Any], Any], low: Any, high: Any, halvings: int) -> Any:
    """Return where ``too_high`` turns true, or the nearer end. Arrays search element by element."""
    for _ in range(halvings):
        middle = (low + high) / 2
        over = too_high(middle)
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return (low + high) / 2
