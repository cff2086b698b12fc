"""Training and test folds for the self-paced benchmarks."""

import argparse

from bench import data
from splkit.datasets import Fold, read_keel_folds

TRAINING_ROWS, TEST_ROWS = 2000, 5000


def keel(options: argparse.Namespace, folder: str) -> dict[str, list[Fold]]:
    """Return the official folds of each data set in ``keel/<folder>``."""
    paths = sorted(path for path in (options.data / "keel" / folder).iterdir() if path.is_dir())
    return {
        path.name: read_keel_folds(path)
        for path in paths
        if options.sets is None or path.name in options.sets
    }


def holdouts(options: argparse.Namespace) -> dict[str, list[Fold]]:
    """Return one split of each larger table, with up to 2,000 training rows."""
    splits = {}
    for name, X, y in data.tables(options, "svm"):
        n = min(TRAINING_ROWS, len(y) * 2 // 3)
        splits[name] = [Fold(X[:n], y[:n], X[n : n + TEST_ROWS], y[n : n + TEST_ROWS])]
    return splits
