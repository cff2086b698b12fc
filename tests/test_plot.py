"""What is drawn, against the numbers that it stands for."""

import itertools
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.naive_bayes import GaussianNB

from splkit import (
    SVC,
    ESPLClassifier,
    LapRLSClassifier,
    MKDPDClassifier,
    Review,
    SPLClassifier,
    plot,
)
from splkit._jit.threads import Team
from splkit.datasets import flip_labels
from splkit.evaluation import Comparison, g_mean
from splkit.exceptions import NotFittedError
from splkit.self_paced import AdaptiveMixtureWeighting

plt.switch_backend("agg")

X, y = make_moons(120, noise=0.1, random_state=0)
NAMES = ["$1 to $^", "_hidden"]
NOISY = np.array(NAMES)[flip_labels(y, 0.2)]
FEW = np.where(np.arange(len(y)) < 8, y, -1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def espl():
    return ESPLClassifier().fit(X, NOISY)


def comparison(names, n_sets=15):
    scores = np.random.default_rng(0).normal(size=(n_sets, len(names))) + np.arange(len(names)) / 2
    return Comparison(names, list(map(str, range(n_sets))), {NAMES[0]: scores, "other": -scores})


def written(texts):
    return [text.get_text() for text in texts]


def regions(ax):
    return [each.get_paths()[0] for each in ax.collections if getattr(each, "filled", False)]


PICTURES = {
    "weight_curves": lambda _: [dict.fromkeys(NAMES, "hard")],
    "pace_curves": lambda espl: [dict.fromkeys(NAMES, espl), X, NOISY],
    "stage_weights": lambda espl: [espl, NOISY],
    "decision_surface": lambda espl: [espl, pd.DataFrame(X, columns=NAMES), pd.Series(NOISY)],
    "suspect_labels": lambda espl: [espl, X, NOISY],
    "kernel_widths": lambda _: [LapRLSClassifier().fit(X, NOISY), X, NOISY],
    "critical_difference": lambda _: [comparison(NAMES)],
    "confusions": lambda _: [Review(X, NOISY)],
}


@pytest.mark.parametrize("name", sorted({*plot.__all__} - {"estimates"}))  # It draws no names.
def test_a_picture_keeps_to_its_axes_and_draws_names_as_written(name, espl):
    settings, ax = dict(plt.rcParams), plt.Figure().subplots()
    assert getattr(plot, name)(*PICTURES[name](espl), ax=ax) is ax
    ax.figure.draw_without_rendering()  # Read as maths, the first name would raise here.
    texts = written(ax.findobj(plt.Text))
    assert all(any(text.startswith(each) for text in texts) for each in NAMES)
    assert not plt.get_fignums()
    assert dict(plt.rcParams) == settings


def test_a_reviews_pictures_show_its_tables():
    review, ax = Review(X, NOISY), plt.Figure().subplots()
    review.tell(rows := review.ask(), np.array(NAMES)[y[rows]])
    accuracy, rate = plot.estimates(review, ax=ax).lines
    assert not plt.get_fignums()
    assert rate.get_xdata()[-1] == 20
    assert accuracy.get_ydata()[-1] == review.accuracy.value
    assert_allclose(rate.get_ydata(), review.history()["noise_rate"])
    table, drawn = review.confusions, plot.confusions(review).images[0].get_array()
    true = NAMES.index(table["true_label"][0])
    assert drawn[true, 1 - true] == table["count"][0] == drawn.max()


def test_weight_curves_are_the_regularisers_weights():
    regularizer = AdaptiveMixtureWeighting(beta=4)
    own, linear = plot.weight_curves({"own": regularizer, "named": "linear"}, age=3).lines
    losses = own.get_xdata()
    assert losses[0] == 0 < 3 < losses[-1]
    assert_allclose(own.get_ydata(), regularizer.weights(losses, 3))
    assert_allclose(linear.get_ydata(), np.maximum(1 - losses / 3, 0))
    assert len(plot.weight_curves().lines) == 5


def test_pace_curves_are_the_staged_scores(espl):
    models = {"SPL": SPLClassifier(n_stages=3).fit(X, NOISY), "ESPL": espl}
    ax = plot.pace_curves(models, X, NOISY, metric=g_mean)
    for line, model, key in zip(
        ax.lines, models.values(), ax.get_legend().get_lines(), strict=True
    ):
        scores = [g_mean(NOISY, predicted) for predicted in model.staged_predict(X)]
        assert_allclose(line.get_xydata(), list(enumerate(scores)))
        assert key.get_color() == line.get_color()


def test_each_band_holds_its_groups_weights_easiest_first(espl):
    groups = np.where(np.arange(len(X)) % 4, "many", "few")
    ax = plot.stage_weights(espl, groups)
    weights = np.column_stack([stage.weights for stage in espl.stages_])
    assert written(ax.get_yticklabels()) == ["few", "many"]
    assert_allclose(ax.get_yticks(), [14.5, 74.5])
    for name, band in zip(["few", "many"], np.split(ax.images[0].get_array(), [30]), strict=True):
        assert_array_equal(band, sorted(weights[groups == name], key=lambda row: -row.sum()))
    assert plot.stage_weights(espl).images[0].get_array().shape == weights.shape


@pytest.mark.parametrize("model", [SVC(), GaussianNB()], ids=repr)
def test_regions_are_the_predictions_and_no_two_classes_look_alike(model):
    centres = 5 * np.indices((4, 3)).reshape(2, -1).T
    rows, labels = make_blobs(120, centers=centres, cluster_std=0.3, random_state=0)
    frame = pd.DataFrame(rows / [5, 2], columns=["width", "height"])
    ax = plot.decision_surface(model.fit(frame, labels), frame, labels)
    for label, (region, line) in enumerate(zip(regions(ax), ax.lines[:12], strict=True)):
        assert_array_equal(region.contains_points(frame), model.predict(frame) == label)
        assert_array_equal(line.get_xydata(), frame[labels == label])
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines[:12]}) == 12
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")


@pytest.mark.parametrize("blank", [-1, None, np.nan])
def test_unlabelled_rows_are_set_apart(blank):
    labels = [NAMES[label] if label >= 0 else blank for label in FEW]
    ax = plot.decision_surface(SVC().fit(X[:8], labels[:8]), X, labels)
    assert written(ax.get_legend().get_texts()) == [*NAMES, "no label"]
    assert_array_equal(ax.lines[-1].get_xydata(), X[8:])


def test_a_model_does_not_learn_from_the_grid():
    models = [LapRLSClassifier(out_of_sample=way).fit(X, FEW) for way in ("unlearn", "relearn")]
    plain, relearning = (regions(plot.decision_surface(model, X, FEW))[0] for model in models)
    assert_array_equal(plain.vertices, relearning.vertices)
    assert models[1].out_of_sample == "relearn"


@pytest.mark.parametrize("threshold", [0, 0.5, 0.9])
def test_rings_are_on_the_suspects(espl, threshold):
    rings = plot.suspect_labels(espl, X, NOISY, threshold=threshold).lines[-1]
    assert_array_equal(rings.get_xydata(), X[espl.mislabel_proba_ >= threshold])


CLUMPED = np.vstack([X[:90], X[100] + 1e-6 * np.random.default_rng(0).normal(size=(30, 2))])


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (MKDPDClassifier(), X),
        (MKDPDClassifier(), X * [1, 100]),
        (MKDPDClassifier(scale=True), CLUMPED),
        (MKDPDClassifier.paper(), X * [1, 3]),
        (LapRLSClassifier(), np.vstack([X[:90], X[:30]]) * [100, 1]),
    ],
    ids=["plain", "mixed units", "near-copies", "paper", "copies"],
)
def test_an_outline_is_one_width_away_as_the_model_measures(model, rows):
    ax = plot.kernel_widths(model.fit(rows, FEW), rows, FEW)
    outlines, scaler = np.array(ax.collections[-1].get_segments()), model._graphs[0].scaler
    with Team(1) as team:
        seen = scaler(outlines.reshape(-1, 2), team).reshape(outlines.shape)
        distances = np.linalg.norm(seen - scaler(rows, team)[:, None], axis=2)
    assert_allclose(distances.T / model.sigma_, 1, rtol=1e-4)


@pytest.mark.parametrize("count", [2, 5, 13])
def test_bars_join_exactly_the_methods_that_do_not_differ(count):
    result = comparison([f"method {number}" for number in range(count)])
    ax = plot.critical_difference(result, "other", alpha=0.1)
    ranks, difference = result.ranks["other"], result.critical_difference(0.1)
    leaders, (*bars, ruler) = ax.lines[:count], [line.get_xdata() for line in ax.lines[count:]]
    for leader, label in zip(leaders, ax.texts[:count], strict=True):
        assert leader.get_xdata()[0] == ranks[int(label.get_text().split()[1])]
        assert_array_equal(leader.get_xydata()[-1], label.xy)
    for low, high in itertools.combinations(np.sort(ranks), 2):
        assert any(bar[0] <= low and high <= bar[1] for bar in bars) == (high - low <= difference)
    assert not any(a[0] <= b[0] and b[1] <= a[1] for a, b in itertools.permutations(bars, 2))
    assert np.ptp(ruler) == pytest.approx(difference)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda _: plot.decision_surface(SVC(), X, y), NotFittedError, "SVC is not fitted"),
        (lambda _: plot.decision_surface(X, X, y), TypeError, "fitted classifier; got ndarray"),
        (lambda _: plot.suspect_labels(SVC(), X, y), TypeError, "ESPLClassifier; got SVC"),
        (lambda _: plot.stage_weights(SPLClassifier()), NotFittedError, "not fitted"),
        (lambda espl: plot.kernel_widths(espl, X, y), TypeError, "MKDPDClassifier or LapRLS"),
        (lambda espl: plot.decision_surface(espl, X[:, :1], NOISY), ValueError, "2 columns"),
        (lambda espl: plot.decision_surface(espl, X, y), ValueError, "y holds 0"),
        (lambda espl: plot.suspect_labels(espl, X[:9], NOISY[:9]), ValueError, "the 120 rows"),
        (lambda espl: plot.stage_weights(espl, y[:9]), ValueError, "each of the 120"),
        (lambda espl: plot.pace_curves([espl], X, NOISY), TypeError, "dict by name"),
        (lambda _: plot.critical_difference(X), TypeError, "compare"),
        (lambda _: plot.critical_difference(comparison(NAMES), "f1"), ValueError, "metric must"),
        (lambda _: plot.critical_difference(comparison(NAMES, 1)), ValueError, "2 data sets"),
        (
            lambda _: plot.kernel_widths(LapRLSClassifier(metric="cosine").fit(X, FEW), X, FEW),
            ValueError,
            "an angle",
        ),
    ],
)
def test_a_refusal_gives_its_reason_and_leaves_no_figure(espl, call, error, cause):
    with pytest.raises(error, match=cause):
        call(espl)
    assert not plt.get_fignums()


def test_matplotlib_is_needed_only_to_draw():
    program = (
        "import sys, splkit.plot; assert 'matplotlib' not in sys.modules\n"
        "sys.modules['matplotlib'] = None; splkit.plot.weight_curves()"
    )
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert 'ImportError: splkit.plot needs matplotlib: pip install "splkit[plot]"' in failure


def test_a_surface_follows_the_columns_of_the_frame_that_is_drawn():
    frame = pl.DataFrame({"a": [0.0, 1, 2, 3, 4, 5] * 2, "b": [0.0] * 6 + [9.0] * 6})
    labels = np.repeat([0, 1], 6)
    model = ESPLClassifier().fit(frame, labels)
    regions = plot.decision_surface(model, frame["b", "a"], labels).collections
    assert regions[0].get_paths()[0].contains_points([[0, 4], [9, 1]]).tolist() == [True, False]


def test_widths_are_not_drawn_for_columns_that_the_model_encoded():
    frame = pd.DataFrame({"id": np.arange(len(X)), "x": X[:, 0]})
    with pytest.raises(ValueError, match="two numeric columns"):
        plot.kernel_widths(MKDPDClassifier().fit(frame, NOISY), frame, NOISY)


def test_a_long_class_name_stays_inside_the_figure():
    names = np.array(["Asks for a refund because the parcel was late or damaged", "Other"])[y]
    ax = plot.decision_surface(SPLClassifier().fit(X, names), X, names)
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1
