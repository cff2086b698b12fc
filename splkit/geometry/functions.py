"""The public door to the compiled geometry: arrays in, arrays out."""

from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.calls import public_call
from splkit._estimator.inputs import as_floats, as_matrix
from splkit._machine import require_memory
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.density import (
    POSITIVE_RANGE,
    RULES,
    as_positive,
    estimate_density,
    gaussians,
    widths_from,
)
from splkit.geometry.neighbors import NeighborIndex


def gram_matrix(
    X: Any, centres: Any = None, *, sigma: Any = 1.0, n_jobs: int | None = None
) -> Matrix:
    """Return the Gaussian kernel ``K[i, j] = exp(−|X[i] − centres[j]|² / 2 sigma[j]²)``.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    centres : array of shape (n_centres, n_features) or None
        None means ``X`` itself.
    sigma : float or array of shape (n_centres,)
        One width, or one for each centre. With the latter, ``K`` is not symmetric.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    ndarray of shape (n_rows, n_centres)
    """
    X = as_matrix(X)
    centres = X if centres is None else _alike(X, centres, "centres")
    sigma = as_floats(sigma, "sigma")
    widths = as_positive(np.full(len(centres), sigma) if sigma.ndim == 0 else sigma, "sigma")
    if len(widths) != len(centres):
        raise ValueError(f"sigma has {len(widths)} values, but there are {len(centres)} centres.")
    require_memory(
        8 * len(X) * len(centres),
        f"The matrix has {len(X):,} rows and {len(centres):,} centres. Pass X in parts.",
    )
    with public_call(n_jobs) as team:
        return gaussians(centres, widths)(X, team)


def nearest_neighbors(
    X: Any, n_neighbors: int = 20, *, queries: Any = None, n_jobs: int | None = None
) -> tuple[Matrix, Indexes]:
    """Find the rows of ``X`` that are nearest in Euclidean distance. The search is exact.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    n_neighbors : int
    queries : array of shape (n_queries, n_features) or None
        The rows to find neighbours for. None means those of ``X``, each leaving itself out.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    distances, index : ndarray of shape (n_queries, n_neighbors)
        Nearest first. Of rows equally far, the earlier in ``X`` comes first.
    """
    X = as_matrix(X)
    queries = None if queries is None else _alike(X, queries, "queries")
    k = parameters.integer("n_neighbors", n_neighbors, 1, len(X) - (queries is None))
    with public_call(n_jobs) as team:
        squared, index = NeighborIndex(X).search(k, team, queries)
    return np.sqrt(squared), index


def knn_density(
    X: Any, n_neighbors: int = 20, *, rule: str = "distance", n_jobs: int | None = None
) -> Vector:
    """Estimate the density at each row from its nearest neighbours.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    n_neighbors : int
    rule : {"distance", "count"}
        "distance" is the inverse of the distance to the last neighbour: the usual estimate, per
        dimension. "count" is the number of rows that a row has as neighbours, or is one of.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    ndarray of shape (n_rows,)
        Densities relative to that at the median distance, or at the mean count.
    """
    X, rule = as_matrix(X), parameters.choice("rule", rule, RULES)
    k = parameters.integer("n_neighbors", n_neighbors, 1, len(X) - 1)
    with public_call(n_jobs) as team:
        return estimate_density(NeighborIndex(X).search(k, team), rule)


def kernel_widths(density: Any, typical: float = 1.0) -> Vector:
    """Return a kernel width for each row, in inverse proportion to its density.

    Parameters
    ----------
    density : array of shape (n_rows,)
        Positive relative densities, such as those of ``knn_density``.
    typical : float
        The width where the density is 1.

    Returns
    -------
    ndarray of shape (n_rows,)
    """
    typical = parameters.number("typical", typical, *POSITIVE_RANGE)
    return widths_from(as_positive(density, "density"), typical)


def _alike(X: Matrix, other: Any, name: str) -> Matrix:
    other = as_matrix(other, name)
    if other.shape[1] != X.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but {name} has {other.shape[1]}.")
    return other
