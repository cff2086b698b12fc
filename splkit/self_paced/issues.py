"""List the rows whose labels are probably wrong."""

from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone
from splkit._estimator.inputs import as_weights, library
from splkit._estimator.labels import UNLABELLED, as_labels
from splkit._estimator.messages import brief
from splkit._typing import Indexes, Labels, Vector
from splkit.data.groups import group_codes
from splkit.data.labels import encode_partial, require_plain_marker, weighted_codes
from splkit.ensemble.audit import audit
from splkit.members.outside import OutsideScores, outside_scores
from splkit.self_paced.espl import ESPLClassifier

_LEAST_WORTH_CHECKING = 0.35


def find_label_issues(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    threshold: float | None = None,
    groups: Any = None,
    pred_probs: Any = None,
    unlabeled: Any = ...,
    classifier: ESPLClassifier | None = None,
) -> dict[str, Labels]:
    """Return the suspect rows, worst first, as columns that ``pandas.DataFrame`` accepts.

    Parameters
    ----------
    X : data frame, array, sparse matrix or None
        The rows. None judges by ``pred_probs`` alone.
    y : array of shape (n_samples,)
        The labels. A row that has none is never listed.
    sample_weight : array of shape (n_samples,) or None, default None
        Each row's weight. A row of weight 0 is judged, but not learnt from.
    threshold : float from 0 to 1 or None, default None
        The least chance of being wrong for which a row is listed. 0 ranks every row. None picks
        the list with the best expected F1, of the rows whose chance is at least 0.35.
    groups : array of shape (n_samples,) or None, default None
        Each row's subject or source. A label is judged without the others of its group.
    pred_probs : array or data frame of shape (n_samples, n_classes) or None, default None
        Your own model's out-of-sample probabilities, with the classes in sorted order or as the
        columns' names. They count as one more member of the ensemble.
    unlabeled : object, optional
        A label that marks a row as having none, as None, NaN and NA always do. If the lowest
        label is -1, pass -1 if that marks such rows, or None if it is a class. The classes -1 and 1
        alone need neither.
    classifier : ESPLClassifier or None, default None
        A copy of this is fitted, in place of the default.

    Returns
    -------
    dict of arrays
        ``row`` (the position in ``X``), ``given_label``, ``suggested_label`` and ``probability``.
        For a pandas frame there is also its ``index``.

    See Also
    --------
    ESPLClassifier : Gives the same chances, and also predicts new rows.

    Examples
    --------
    >>> import numpy as np
    >>> from splkit import find_label_issues
    >>> y = np.array(["cat", "dog"] * 100)
    >>> X = np.random.default_rng(1).normal(size=(200, 3)) + 4 * (y == "dog")[:, None]
    >>> y[10] = "dog"
    >>> issues = find_label_issues(X, y)
    >>> issues["row"].tolist(), issues["suggested_label"].tolist()
    ([10], ['cat'])
    """
    if threshold is not None:
        threshold = parameters.number("threshold", threshold, 0, 1)
    if not isinstance(classifier, ESPLClassifier | None):
        raise TypeError(
            f"classifier must be an ESPLClassifier, such as ESPLClassifier({brief(classifier)})."
        )
    model, labels = ESPLClassifier() if classifier is None else clone(classifier), as_labels(y)
    if unlabeled is not ...:
        model.unlabeled = unlabeled
    classes, codes = encode_partial(labels, model.unlabeled)
    if unlabeled is ...:
        require_plain_marker(classes, "y")
    labelled = codes != UNLABELLED
    outside = None if pred_probs is None else outside_scores(pred_probs, classes, codes)

    if X is not None:
        with model._fitting() as team:
            model._judge(X, y, sample_weight, groups, team, outside, will_predict=False)
        proba, suggested = model.mislabel_proba_, model.suggested_labels_
    elif outside is None or classifier is not None:
        raise ValueError("X is None, so pass pred_probs to judge the labels by, and no classifier.")
    else:
        weights = as_weights(sample_weight, len(codes)) * labelled
        proba, suggested = _judge_alone(outside, classes, codes, weights, groups)

    rows = np.flatnonzero(labelled)[worst_first(proba[labelled], threshold)]
    indexed = y if X is None else X
    index = {"index": indexed.index.to_numpy()[rows]} if library(indexed) == "pandas" else {}
    return {"row": rows, **index} | {
        "given_label": classes[codes[rows]],
        "suggested_label": suggested[rows],
        "probability": proba[rows],
    }


def _judge_alone(
    outside: OutsideScores, classes: Labels, codes: Indexes, weights: Vector, groups: Any
) -> tuple[Vector, Labels]:
    """Return each row's chance of being wrong and its suggested label, by outside scores alone."""
    present, codes = weighted_codes(classes, codes, weights)
    rows = np.arange(len(codes))
    groups = rows if groups is None else group_codes(groups, len(rows))
    places = np.where(weights > 0, rows, -1)
    with np.errstate(under="ignore"):
        found = audit(outside.scores[:, :, present], outside.usual, codes, weights, places, groups)
    return found.mislabel_proba, classes[present[found.suggested]]


def worst_first(proba: Vector, threshold: float | None) -> Indexes:
    """Return the rows from a threshold up; or, with none, the list of the best expected F1."""
    order = np.argsort(-proba, kind="stable")
    order = order[proba[order] >= (_LEAST_WORTH_CHECKING if threshold is None else threshold)]
    if threshold is not None or not len(order):
        return order
    return order[
        : 1 + np.argmax(np.cumsum(proba[order]) / (1 + np.arange(len(order)) + proba.sum()))
    ]
