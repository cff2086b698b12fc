"""The memory that one-vs-one models take, which grows with the square of the classes."""

from splkit._jit.lanes import LANE_BYTES

# Measured, in bytes for each class and row.
_PER_MODEL, _KEPT_DUALS = 24, 160
_PER_PAIR = 128


def footprint(n_classes: int, n_rows: int, n_models: int = 1, linear_width: int = 0) -> int:
    """Estimate the bytes to fit and evaluate models, beyond the rows and the kernel's cache.

    Several models are the stages of a run, which keeps every pair's dual between them. A linear
    kernel has a weight vector of ``linear_width`` for each pair.
    """
    n_pairs = n_classes * (n_classes - 1) // 2
    solving = n_classes * n_rows * (_PER_MODEL * n_models + _KEPT_DUALS * (n_models > 1))
    # Each class of a pair pads its coefficients to whole lanes, and packing makes a copy.
    packed = 2 * (8 * linear_width or 2 * LANE_BYTES)
    return solving + n_pairs * (_PER_PAIR + n_models * packed)
