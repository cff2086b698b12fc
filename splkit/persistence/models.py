"""A model's record: what every classifier has, and then the fields of its own kind."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import Classifier
from splkit._typing import Labels
from splkit.data.base import TableClassifier
from splkit.data.transformer import Transformer
from splkit.persistence import self_paced, semi_supervised, svm
from splkit.persistence.fields import Fields, Record
from splkit.persistence.values import describe_value, refusal, restore_value
from splkit.self_paced import ESPLClassifier, SPLClassifier
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from splkit.svm import SVC

_MOST_FEATURES = 2**31 - 1
_WIDEST_LABEL = 4096  # Bytes. A file has a code for each row, and each grows into a label.


def describe_model(model: Any) -> Record:
    """Return the record of a fitted classifier."""
    if type(model) not in _KINDS:
        raise refusal(model, "the model")
    model._require_fitted()
    name, names = type(model).__name__, getattr(model, "feature_names_in_", None)
    return {
        "estimator": describe_value(model, name),
        "classes": describe_value(model.classes_, f"{name}.classes_"),
        "n_features": model.n_features_in_,
        "feature_names": None if names is None else [str(each) for each in names],
        **_KINDS[type(model)].describe(model),
    }


def restore_model(fields: Fields) -> Classifier:
    """Return the fitted classifier of a record."""
    model = restore_value(fields["estimator"])
    fields.require(type(model) in _KINDS, "estimator", "be one of splkit's classifiers")
    parameters.jobs(model.n_jobs)
    model.classes_ = _classes(fields)
    model.n_features_in_ = width = fields.integer("n_features", 1, _MOST_FEATURES)
    if (names := fields["feature_names"]) is not None:
        is_text = isinstance(names, list) and all(isinstance(name, str) for name in names)
        fields.require(is_text and len(names) == width, "feature_names", f"list {width} names")
        model.feature_names_in_ = np.array(names, dtype=object)
    if isinstance(model, TableClassifier):
        model._transformer = Transformer.identity(width, names)
    _KINDS[type(model)].restore(model, fields)
    return model


def _classes(fields: Fields) -> Labels:
    classes = restore_value(fields["classes"])
    is_vector = isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes) >= 2
    fields.require(is_vector, "classes", "be an array of at least two labels")
    fields.require((classes[:-1] < classes[1:]).all(), "classes", "be distinct and sorted")
    rule = f"have at most {_WIDEST_LABEL} bytes each, or else be an array of objects"
    fields.require(classes.itemsize <= _WIDEST_LABEL, "classes", rule)
    return classes


class _Kind(NamedTuple):
    describe: Callable[[Any], Record]
    restore: Callable[[Any, Fields], None]


_SELF_PACED = self_paced.Format(describe_model, restore_model)
_KINDS: dict[type, _Kind] = {
    SVC: _Kind(svm.describe_svc, svm.restore_svc),
    SPLClassifier: _Kind(_SELF_PACED.describe_run, _SELF_PACED.restore_spl),
    ESPLClassifier: _Kind(_SELF_PACED.describe_espl, _SELF_PACED.restore_espl),
    LapRLSClassifier: _Kind(semi_supervised.describe_laprls, semi_supervised.restore_laprls),
    MKDPDClassifier: _Kind(semi_supervised.describe_mkdpd, semi_supervised.restore_mkdpd),
}
