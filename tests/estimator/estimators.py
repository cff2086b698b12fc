import numpy as np
import pytest

from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier, SPLClassifier

SUPERVISED = [SVC, SPLClassifier, ESPLClassifier]
SEMI_SUPERVISED = [LapRLSClassifier, MKDPDClassifier]
ALL = [*SUPERVISED, *SEMI_SUPERVISED]
TABULAR = ALL[1:]

AT_CHANCE = "ignore:The labels are predicted no better than by chance"
"""A filter for tests whose labels are arbitrary."""

each_estimator = pytest.mark.parametrize("kind", ALL)
each_supervised = pytest.mark.parametrize("kind", SUPERVISED)
each_semi_supervised = pytest.mark.parametrize("kind", SEMI_SUPERVISED)
each_tabular = pytest.mark.parametrize("kind", TABULAR)


def labels_for(kind, y):
    """Return every label or, for a semi-supervised learner, only the first thirty."""
    return y if kind in SUPERVISED else np.where(np.arange(len(y)) < 30, y, -1)


def outputs(model, X):
    """Return all that a model says of some rows, as one vector."""
    methods = ["predict", "decision_function", "predict_proba"]
    return np.concatenate(
        [getattr(model, name)(X).ravel() for name in methods if hasattr(model, name)]
    )
