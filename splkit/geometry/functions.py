"""The public functions of this package. Each validates its input, and returns arrays."""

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
    X : array-like of shape (n_rows, n_features)
        The rows, which must be finite numbers.
    centres : array-like of shape (n_centres, n_features) or None, default=None
        The points that the Gaussians are centred on. None means ``X`` itself.
    sigma : float or array-like of shape (n_centres,), default=1.0
        One width, or one for each centre. With the latter, ``K`` is not symmetric.
    n_jobs : int or None, default=None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    ndarray of shape (n_rows, n_centres)
        The kernel values, from 0 to 1.

    See Also
    --------
    kernel_widths : Choose a ``sigma`` for each centre from its density.

    Examples
    --------
    >>> from splkit.geometry import gram_matrix
    >>> gram_matrix([[0.0], [1.0]]).round(3).tolist()
    [[1.0, 0.607], [0.607, 1.0]]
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
    X : array-like of shape (n_rows, n_features)
        The rows, which must be finite numbers.
    n_neighbors : int, default=20
        The number of rows to find for each query.
    queries : array-like of shape (n_queries, n_features) or None, default=None
        The rows to find neighbours for. None means those of ``X``, each leaving itself out.
    n_jobs : int or None, default=None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    distances, index : ndarray of shape (n_queries, n_neighbors)
        Nearest first. Of rows equally far, the earlier in ``X`` comes first.

    See Also
    --------
    knn_density : Estimate the density from these neighbours.

    Examples
    --------
    >>> from splkit.geometry import nearest_neighbors
    >>> distances, index = nearest_neighbors([[0.0], [1.0], [5.0]], 1)
    >>> distances.tolist(), index.tolist()
    ([[1.0], [1.0], [4.0]], [[1], [0], [1]])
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
    X : array-like of shape (n_rows, n_features)
        The rows, which must be finite numbers.
    n_neighbors : int, default=20
        The number of neighbours that each row has. It must be less than the number of rows.
    rule : {"distance", "count"}, default="distance"
        "distance" is the inverse of the distance to the last neighbour: the usual estimate, per
        dimension. "count" is the number of rows that a row has as neighbours, or is one of.
    n_jobs : int or None, default=None
        The number of threads. None means every core that the process may use.

    Returns
    -------
    ndarray of shape (n_rows,)
        Densities relative to that at the median distance, or at the mean count.

    See Also
    --------
    kernel_widths : Turn densities into kernel widths.
    nearest_neighbors : Find the neighbours themselves.

    Examples
    --------
    >>> from splkit.geometry import knn_density
    >>> knn_density([[0.0], [1.0], [5.0]], 1).tolist()
    [1.0, 1.0, 0.25]
    """
    X, rule = as_matrix(X), parameters.choice("rule", rule, RULES)
    k = parameters.integer("n_neighbors", n_neighbors, 1, len(X) - 1)
    with public_call(n_jobs) as team:
        return estimate_density(NeighborIndex(X).search(k, team), rule)


def kernel_widths(density: Any, typical: float = 1.0) -> Vector:
    """Return a kernel width for each row, in inverse proportion to its density.

    Parameters
    ----------
    density : array-like of shape (n_rows,)
        Positive relative densities, such as those of ``knn_density``.
    typical : float, default=1.0
        The width where the density is 1.

    Returns
    -------
    ndarray of shape (n_rows,)
        The widths ``typical / density``.

    See Also
    --------
    knn_density : Estimate the densities.
    gram_matrix : Takes the widths as its ``sigma``.

    Examples
    --------
    >>> from splkit.geometry import kernel_widths
    >>> kernel_widths([1.0, 0.25], typical=0.5).tolist()
    [0.5, 2.0]
    """
    typical = parameters.number("typical", typical, *POSITIVE_RANGE)
    return widths_from(as_positive(density, "density"), typical)


def _alike(X: Matrix, other: Any, name: str) -> Matrix:
    other = as_matrix(other, name)
    if other.shape[1] != X.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but {name} has {other.shape[1]}.")
    return other
