"""Slow and obviously right counterparts of the kernel engine."""

import numpy as np


def squared_distances(X, Z):
    return np.array([((Z - x) ** 2).sum(axis=1) for x in X]).reshape(len(X), len(Z))


def kernel_matrix(X, Z, kernel="rbf", gamma=1.0, coef0=0.0, degree=3):
    if kernel == "rbf":
        return np.exp(-gamma * squared_distances(X, Z))
    if kernel == "linear":
        return X @ Z.T
    inner = gamma * X @ Z.T + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)
