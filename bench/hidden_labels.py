"""Hide labels, and count the errors on the rows that had them."""

from collections.abc import Iterable

import numpy as np


def keep_labels(y: np.ndarray, per_class: int, seed: int = 0) -> np.ndarray:
    """Keep some labels of each class, drawn at random, and mark the rest -1."""
    random, partial = np.random.default_rng([seed, per_class]), np.full(len(y), -1)
    for label in np.unique(y):
        partial[random.permutation(np.flatnonzero(y == label))[:per_class]] = label
    return partial


def sample_labels(y: np.ndarray, count: int, seed: int = 0, wrong: float = 0.0) -> np.ndarray:
    """Keep one label of each class and others at random. A share of those name another class."""
    random, n_classes = np.random.default_rng([seed, count]), y.max() + 1
    order = random.permutation(len(y))
    first = np.unique(y[order], return_index=True)[1]
    others = np.delete(order, first)[: count - n_classes]
    partial, rows = np.full(len(y), -1), np.append(order[first], others)
    partial[rows] = y[rows]
    spoilt = random.permutation(others)[: round(wrong * count)]
    partial[spoilt] = (y[spoilt] + random.integers(1, n_classes, len(spoilt))) % n_classes
    return partial


def draws(y: np.ndarray, rates: Iterable[int], repeats: int) -> list[np.ndarray]:
    """Return several draws at each number of labels per class."""
    return [keep_labels(y, per_class, seed) for per_class in rates for seed in range(repeats)]


def error(predicted: np.ndarray, y: np.ndarray, partial: np.ndarray | None = None) -> float:
    """Return the percentage of wrong predictions, among the rows whose labels were hidden."""
    wrong = predicted != y
    return 100 * float(np.mean(wrong if partial is None else wrong[partial < 0]))


def moons(n_rows: int, n_columns: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Generate two noisy half circles. More columns are smooth functions of the first two."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % 2
    angles = random.uniform(0, np.pi, n_rows)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    X[y == 1] = [1, 0.5] - X[y == 1]
    X += 0.1 * random.normal(size=X.shape)
    mixing = np.random.default_rng(1).normal(size=(2, n_columns - 2))
    return np.column_stack([X, np.sin(X @ mixing)]), y
