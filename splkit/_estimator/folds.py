"""Cross-validation folds inside a fit."""

import numpy as np

from splkit._typing import Indexes


def stratified_folds(codes: Indexes, n_folds: int, random: np.random.Generator) -> Indexes:
    """Return each row's fold. Every class is dealt round the folds as evenly as it can be."""
    order = random.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    folds = np.empty(len(codes), np.int64)
    folds[order] = np.arange(len(codes)) % min(n_folds, len(codes))
    return folds
