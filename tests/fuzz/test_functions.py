"""Whatever a public function is given, the result is sound or a clear error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from splkit import SVC, evaluation, geometry
from splkit.datasets import flip_labels
from splkit.self_paced import regularizers
from tests.fuzz import odd

counts = st.sampled_from([12, 1, 2, 3, 70])
widths = st.sampled_from([2, 1, 5, 40, 600])
sizes = odd.seldom(odd.junk, st.sampled_from([1.0, *odd.EXTREMES]))
vectors = odd.weights(5).filter(lambda values: values is not None)
few = odd.seldom(odd.junk, st.integers(1, 12))


@given(counts, widths, st.data())
def test_gram_matrix(n_rows, width, data):
    X, centres = data.draw(odd.matrices(n_rows, width)), data.draw(odd.matrices(3, width))
    sigma = data.draw(sizes | odd.weights(3))
    with odd.works_or_is_refused():
        gram = geometry.gram_matrix(X, centres, sigma=sigma)
        assert ((gram >= 0) & (gram <= 1)).all()


@given(counts, widths, few, st.data())
def test_nearest_neighbors(n_rows, width, k, data):
    X = data.draw(odd.matrices(n_rows, width))
    queries = data.draw(st.none() | odd.matrices(3, width))
    with odd.works_or_is_refused():
        distances, index = geometry.nearest_neighbors(X, k, queries=queries)
        assert np.isfinite(distances).all()
        assert (np.diff(distances) >= 0).all()
        assert all(len(set(row)) == k for row in index)


@given(counts, widths, few, odd.seldom(odd.junk, st.sampled_from(["distance", "count"])), st.data())
def test_knn_density(n_rows, width, k, rule, data):
    X = data.draw(odd.matrices(n_rows, width))
    with odd.works_or_is_refused():
        density = geometry.knn_density(X, k, rule=rule)
        assert ((density > 0) & (density < np.inf)).all()


@given(vectors, sizes)
def test_kernel_widths(density, typical):
    with odd.works_or_is_refused():
        sigma = geometry.kernel_widths(density, typical)
        assert ((sigma > 0) & (sigma < np.inf)).all()


@given(st.sampled_from(["accuracy", "f_measure", "g_mean", "macro_f1"]), counts, st.data())
def test_metrics(name, n_rows, data):
    true = data.draw(odd.labels(n_rows))
    predicted = data.draw(st.just(true) | odd.labels(n_rows))
    settings = data.draw(odd.settings_from({"positive": [0, "a"]})) if name == "f_measure" else {}
    with odd.works_or_is_refused():
        assert 0 <= getattr(evaluation, name)(true, predicted, **settings) <= 1


@given(counts, st.integers(1, 6), st.data())
def test_ranks_and_friedman(n_datasets, n_classifiers, data):
    scores = data.draw(odd.matrices(n_datasets, n_classifiers))
    with odd.works_or_is_refused():
        ranks = evaluation.ranks(scores)
        assert_allclose(ranks.mean(axis=1), (ranks.shape[1] + 1) / 2)
        assert 0 <= evaluation.friedman(scores).p_value <= 1


@given(few, few, odd.seldom(odd.junk, st.floats(0, 1)))
def test_critical_difference(n_classifiers, n_datasets, alpha):
    with odd.works_or_is_refused():
        assert 0 < evaluation.critical_difference(n_classifiers, n_datasets, alpha) < np.inf


@given(counts, st.data())
def test_compare(n_rows, data):
    X, y = data.draw(odd.matrices(n_rows, 2)), data.draw(odd.labels(n_rows))
    dataset = data.draw(odd.seldom(odd.junk, st.sampled_from([(X, y), [(X, y, X, y)]])))
    estimator = data.draw(odd.seldom(odd.junk, st.just(SVC())))
    metrics = {"odd": data.draw(odd.seldom(odd.junk, st.just(evaluation.g_mean)))}
    options = {"cv": [2, 3], "random_state": [1], "executor": [None], "metrics": [metrics]}
    settings = data.draw(odd.settings_from(options))
    with odd.works_or_is_refused():
        result = evaluation.compare({"model": estimator}, {"odd": dataset}, **settings)
        assert all(0 <= table.item() <= 1 for table in result.scores.values())
        assert "rank 1.00" in str(result)


@given(
    counts.flatmap(odd.labels),
    odd.seldom(odd.junk, st.floats(0, 1) | st.dictionaries(st.integers(0, 2), sizes)),
    odd.seldom(odd.junk, st.none()),
)
def test_flip_labels(y, rate, random_state):
    with odd.works_or_is_refused():
        flipped = flip_labels(y, rate, random_state)
        assert len(flipped) == len(y)
        assert np.isin(flipped, flip_labels(y, 0)).all()


@pytest.mark.parametrize("name", ["hard", "linear", "logarithmic", "mixture", "adaptive"])
@given(vectors, sizes)
def test_regularizers(name, losses, age):
    with odd.works_or_is_refused():
        weights = regularizers.resolve(name).weights(losses, age)
        assert ((weights >= 0) & (weights <= 1)).all()
