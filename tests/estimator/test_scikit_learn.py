"""The estimators are at home in scikit-learn."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn import exceptions
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier
from tests.estimator.estimators import (
    AT_CHANCE,
    SUPERVISED,
    each_estimator,
    each_semi_supervised,
    each_supervised,
    labels_for,
    outputs,
)
from tests.strategies import blobs

X, y = blobs(90, separation=3)


@each_supervised
@pytest.mark.filterwarnings(
    "ignore:.*does not inherit from", "ignore::sklearn.exceptions.SkipTestWarning", AT_CHANCE
)
def test_passes_the_estimator_checks(kind):
    check_estimator(kind())


def test_svc_insists_on_the_order_of_columns_as_scikit_learn_does():
    check_dataframe_column_names_consistency("SVC", SVC())


@each_estimator
def test_works_inside_meta_estimators(kind):
    assert cross_val_score(make_pipeline(StandardScaler(), kind()), X, y, cv=3).min() > 0.9
    assert CalibratedClassifierCV(kind(), cv=3).fit(X, y).score(X, y) > 0.9


@each_estimator
def test_a_clone_is_unfitted_and_a_pickle_predicts_the_same_bits(kind):
    model = kind(n_jobs=1).fit(X, labels_for(kind, y))
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), outputs(model, X))
    assert vars(clone(model)) == vars(kind(n_jobs=1))
    assert repr(model) == f"{kind.__name__}(n_jobs=1)"


@pytest.mark.parametrize(
    ("kind", "name", "bad", "good"),
    [
        *((kind, "gamma", 1e4, 0.1) for kind in SUPERVISED[:2]),
        (ESPLClassifier, "estimator", SVC(gamma=1e4), None),
        (LapRLSClassifier, "class_prior", [1e-9, 1], [1, 1]),
        (MKDPDClassifier, "class_prior", [1e-9, 1], [1, 1]),
    ],
)
@pytest.mark.filterwarnings(AT_CHANCE)
def test_a_search_through_a_pipeline_finds_the_better_setting(kind, name, bad, good):
    key = f"{kind.__name__.lower()}__{name}"
    search = GridSearchCV(make_pipeline(StandardScaler(), kind()), {key: [bad, good]}, cv=3)
    assert search.fit(X, labels_for(kind, y)).best_params_ == {key: good}
    assert search.score(X, y) > 0.9


@pytest.mark.filterwarnings(AT_CHANCE)
def test_nested_parameters_can_be_searched():
    search = GridSearchCV(ESPLClassifier(SVC()), {"estimator__gamma": [1e3, 0.1]}, cv=3).fit(X, y)
    assert repr(search.best_estimator_) == "ESPLClassifier(estimator=SVC(gamma=0.1))"
    with pytest.raises(ValueError, match="Invalid parameter 'estimator__C'"):
        ESPLClassifier().set_params(estimator__C=1)


@each_supervised
def test_weights_are_routed_when_requested(kind):
    labels, weights = np.where(np.arange(90) < 60, 1 - y, y), 1.0 * (np.arange(90) >= 60)
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = clone(make_pipeline(model)).fit(X, labels, sample_weight=weights)
        assert pipeline.score(X, labels, sample_weight=weights) > 0.9
        with pytest.raises(exceptions.UnsetMetadataPassedError):
            make_pipeline(kind()).fit(X, labels, sample_weight=weights)


@each_semi_supervised
def test_a_graph_is_routed_when_requested(kind):
    few, graph = labels_for(kind, y), y[:, None] == y
    expected = kind().fit(X, few, graph).label_distributions_
    assert (expected != kind().fit(X, few).label_distributions_).any()
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(kind().set_fit_request(graph="links")))
        for method in (pipeline.fit, pipeline.fit_predict):
            method(X, few, links=graph)
            assert_array_equal(pipeline[-1].label_distributions_, expected)
        with pytest.raises(exceptions.UnsetMetadataPassedError):
            make_pipeline(kind()).fit(X, few, graph=graph)


def test_whatever_fit_takes_can_be_routed_and_nothing_else():
    class Dated(SVC):
        def fit(self, X, y, *, dates=None):
            self.dates = dates
            return super().fit(X, y)

    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Dated().set_fit_request(dates=True)).fit(X, y, dates="today")
    assert pipeline[-1].dates == "today"
    with pytest.raises(TypeError, match=r"SVC.fit takes no 'dates'.*sample_weight"):
        SVC().set_fit_request(dates=True)


@each_semi_supervised
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: BaggingClassifier(make_pipeline(model), 2, bootstrap=False),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: VotingClassifier([("only", model)]),
        OneVsOneClassifier,
        OneVsRestClassifier,
    ],
)
def test_a_meta_estimator_that_takes_no_label_for_a_class_is_refused(kind, wrap):
    wrapper = wrap(kind())
    with pytest.raises(ValueError, match=f"{type(wrapper).__name__} takes -1 for a class"):
        wrapper.fit(X, labels_for(kind, y))
    assert wrapper.fit(X, y).score(X, y) > 0.9
    assert wrap(kind(unlabeled=None)).fit(X, 2 * y - 1).score(X, 2 * y - 1) > 0.9


def test_errors_and_warnings_are_caught_as_scikit_learns_and_pickle():
    with pytest.raises(exceptions.NotFittedError) as caught:
        SVC().predict(X)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.args) == (type(caught.value), caught.value.args)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
        assert SVC(max_iter=1).fit(X, y).fit_status_ == 1
