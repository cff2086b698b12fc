"""Names for the array types that recur in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Reals: TypeAlias = NDArray[Any]
"""float32 or float64, whichever precision the kernel engine is working in."""
Labels: TypeAlias = NDArray[Any]
"""Class labels as the user gave them."""
