"""Kernels that the user computes: a precomputed matrix, or a function that returns one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from splkit._estimator.inputs import as_matrix
from splkit._estimator.sparse import is_scipy_sparse
from splkit._machine import require_memory
from splkit._typing import Matrix


def as_samples(X: Any) -> Any:
    """Return a kernel function's input in a form that can be indexed. It need not be numeric."""
    if is_scipy_sparse(X):
        return X.tocsr()
    try:
        return X if hasattr(X, "shape") else np.asarray(X)
    except ValueError:  # Sequences of different lengths.
        return np.fromiter(X, dtype=object)


def is_numeric(samples: Any) -> bool:
    """Say whether samples are the rows of a matrix, as opposed to texts, graphs or the like."""
    return len(samples.shape) == 2 and (
        is_scipy_sparse(samples) or np.asarray(samples).dtype.kind in "biuf"
    )


def evaluate(kernel: Callable[[Any, Any], Any], left: Any, right: Any) -> Matrix:
    """Call a kernel function, and check what it returns."""
    expected = left.shape[0], right.shape[0]
    require_memory(
        8 * expected[0] * expected[1],
        f"A kernel function returns a whole matrix, of shape {expected}. Use a built-in kernel.",
    )
    values = kernel(left, right)
    gram = as_matrix(values.toarray() if is_scipy_sparse(values) else values, "The kernel's result")
    if gram.shape != expected:
        raise ValueError(f"The kernel function returned shape {gram.shape}; expected {expected}.")
    return gram


def as_precomputed(X: Any) -> Matrix:
    """Validate the Gram matrix of the training rows."""
    gram = as_matrix(X)
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be a square matrix, but X has shape {gram.shape}."
        )
    return gram
