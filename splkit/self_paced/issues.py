"""List the rows whose labels are probably wrong."""

from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone
from splkit._estimator.messages import brief
from splkit._typing import Labels
from splkit.self_paced.espl import ESPLClassifier


def find_label_issues(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    threshold: float = 0.5,
    classifier: ESPLClassifier | None = None,
) -> dict[str, Labels]:
    """Return the suspect rows, worst first, as columns that ``pandas.DataFrame`` accepts.

    Parameters
    ----------
    X, y, sample_weight
        The rows, their labels and their weights.
    threshold : float from 0 to 1
        The least chance of being wrong for which a row is listed. 0 ranks every row.
    classifier : ESPLClassifier or None
        A copy of this is fitted, in place of the default.

    Returns
    -------
    dict of arrays
        ``row`` (the position in ``X``), ``given_label``, ``suggested_label`` and ``probability``.
    """
    threshold = parameters.number("threshold", threshold, 0, 1)
    if not isinstance(classifier, ESPLClassifier | None):
        raise TypeError(
            f"classifier must be an ESPLClassifier, such as ESPLClassifier({brief(classifier)})."
        )
    model = ESPLClassifier() if classifier is None else clone(classifier)
    proba = model.fit(X, y, sample_weight).mislabel_proba_
    rows = np.argsort(-proba, kind="stable")[: np.count_nonzero(proba >= threshold)]
    return {
        "row": rows,
        "given_label": np.ravel(y)[rows],
        "suggested_label": model.suggested_labels_[rows],
        "probability": proba[rows],
    }
