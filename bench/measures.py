"""Measures of rankings and lists, which several benchmarks share."""

import numpy as np

from splkit.self_paced.issues import worst_first


def average_precision(wrong: np.ndarray, suspicion: np.ndarray | None) -> float:
    """Return the mean precision at each wrong label, going down the ranking."""
    if suspicion is None or not wrong.any():
        return np.nan
    hits = wrong[np.argsort(-suspicion, kind="stable")]
    return float(np.mean((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits]))


def listed(mislabel_proba: np.ndarray) -> np.ndarray:
    """Return the default list of ``find_label_issues`` as a mask, without fitting again."""
    return np.isin(np.arange(len(mislabel_proba)), worst_first(mislabel_proba, None))


def list_f1(wrong: np.ndarray, suspects: np.ndarray | None) -> float:
    """Return the F1 of a list of suspects, given as a mask."""
    if suspects is None or not wrong.any():
        return np.nan
    return float(2 * np.sum(wrong & suspects) / (wrong.sum() + suspects.sum()))


def mean_auc(y: np.ndarray, proba: np.ndarray) -> float:
    """Return the mean over the classes of the area under the ROC curve of each against the rest."""
    from sklearn.metrics import roc_auc_score

    return float(np.mean([roc_auc_score(y == code, proba[:, code]) for code in np.unique(y)]))
