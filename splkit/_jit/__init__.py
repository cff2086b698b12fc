"""Every compiled function, the compile policy and the thread runner.

This is the only package that imports Numba. Nothing here validates its input or checks
bounds: callers pass writable, C-contiguous, native-endian arrays of the annotated types.
"""
