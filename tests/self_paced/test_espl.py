"""SPL and ESPL on data whose true labels are known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import svm
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from splkit import SVC, ESPLClassifier, SPLClassifier, find_label_issues
from splkit.datasets import flip_labels
from splkit.ensemble.audit import audit
from splkit.exceptions import ConvergenceWarning
from splkit.self_paced import AdaptiveMixtureWeighting, espl
from tests.estimator.estimators import AT_CHANCE
from tests.strategies import blobs

both = pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])


def noisy(n_classes=2, n_rows=600):
    X, y = blobs(n_rows, n_classes=n_classes, separation=3.5)
    return X, y, flip_labels(y, 0.2)


def imbalanced(n_rows, share=0.1, seed=0):
    random = np.random.default_rng(seed)
    y = 1 * (random.random(n_rows) < share)
    return random.normal(size=(n_rows, 3)) + 1.2 * y[:, None], y


@pytest.mark.parametrize("n_classes", [2, 5])
def test_flipped_labels_are_ignored_counted_and_corrected(n_classes):
    X, y, given = noisy(n_classes)
    model, flipped = ESPLClassifier().fit(X, given), given != y
    new_rows = [each[600:] for each in noisy(n_classes, 6000)[:2]]
    assert model.score(*new_rows) > SVC().fit(X, y).score(*new_rows) - 0.02
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.04)
    assert average_precision_score(flipped, model.mislabel_proba_) > 0.95
    assert np.mean(model.suggested_labels_[flipped] == y[flipped]) > 0.9
    assert (
        model.stages_[-1].weights[flipped].mean()
        < 0.1
        < 0.7
        < model.stages_[-1].weights[~flipped].mean()
    )


def test_a_clean_minority_is_not_taken_for_noise():
    X, y = imbalanced(3000)
    X[y == 1] += 0.8
    model = ESPLClassifier().fit(X, y)
    assert np.mean(model.mislabel_proba_[y == 1] > 0.5) < 0.08
    assert all(np.mean(stage.weights[y == 1] > 0) > 0.6 for stage in model.stages_)


def test_balance_trades_accuracy_for_balanced_accuracy():
    training, (X, y) = imbalanced(2000), imbalanced(20_000, seed=1)
    predictions = [ESPLClassifier(balance=each).fit(*training).predict(X) for each in (0, 0.5, 1)]
    assert (np.diff([np.mean(each == y) for each in predictions]) < 0).all()
    assert (np.diff([balanced_accuracy_score(y, each) for each in predictions]) > 0).all()


def test_settings_follow_the_data_unless_they_are_given():
    X = np.random.default_rng(0).uniform(size=(1500, 2))
    chequered = (6 * X).astype(int).sum(axis=1) % 2
    assert ESPLClassifier().fit(X[:1200], chequered[:1200]).score(X[1200:], chequered[1200:]) > 0.85
    assert ESPLClassifier(gamma=0.7).fit(X, chequered).gamma_ == 0.7
    assert ESPLClassifier(C=0.3).fit(X, chequered).C_ == 0.3


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_warm_stages_equal_the_papers_loop_written_out(kernel, n_classes):
    X, _, y = noisy(n_classes, 120)
    svc = SVC(kernel=kernel, gamma=0.2, tol=1e-9, decision_function_shape="ovo")
    model = SPLClassifier(svc, balance=0, scaling=None, n_stages=3, pace="per_class").fit(X + 1, y)

    weights = np.ones(len(y))
    for share, stage in zip((0.5, 0.75, 1), model.stages_[1:], strict=True):
        decisions = svc.fit(X + 1, y, weights).decision_function(X + 1).reshape(len(y), -1)
        sides = np.array(
            [[-1], [1]] if n_classes == 2 else [[1, 1, np.nan], [-1, np.nan, 1], [np.nan, -1, -1]]
        )
        losses = np.maximum(1 - np.nanmin(sides[y] * decisions, axis=1), 0)
        for each in range(n_classes):
            own = losses[y == each]
            selected = int(np.ceil(share * len(own)))
            age = max(np.sort(own)[selected - 1], 0.002)
            beta = np.tan((1 - selected / (2 * len(own) + 1)) * np.pi / 2)
            expected = AdaptiveMixtureWeighting(beta).weights(own, age)
            weights[y == each] = np.where(own <= 0.002, 1, np.where(expected < 1e-4, 0, expected))
            assert (stage.age[each], stage.beta[each]) == pytest.approx((age, beta), abs=1e-5)
        assert_allclose(stage.weights, weights, atol=1e-3)
        assert_array_equal(stage.selected, np.flatnonzero(weights))
    if n_classes == 2:
        assert_allclose(
            model.decision_function(X), svc.fit(X + 1, y, weights).decision_function(X), atol=1e-3
        )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predictions_weigh_the_very_scores_that_the_weights_were_fitted_to(n_classes, monkeypatch):
    X, _, y = noisy(n_classes, 200)
    seen = []
    monkeypatch.setattr(
        espl, "audit", lambda scores, *rest: seen.append(scores[:, :]) or audit(scores, *rest)
    )
    model = ESPLClassifier(SVC(), n_folds=None).fit(X, y)
    slope, offsets = model._calibration
    logits = slope * (np.tensordot(model._ensemble.weights, seen[0], 1) + offsets)
    assert_allclose(model.predict_proba(X), softmax(logits, axis=1), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        SPLClassifier(),
        ESPLClassifier(),
        ESPLClassifier.paper(),
        ESPLClassifier(LogisticRegression()),
        ESPLClassifier(HistGradientBoostingClassifier(max_iter=10, max_depth=2)),
        ESPLClassifier(svm.SVC()),
        SPLClassifier(GaussianNB()),
        ESPLClassifier(final_estimator=LogisticRegression()),
        ESPLClassifier(final_estimator=KNeighborsClassifier(25), stack_method="labels"),
        *(
            ESPLClassifier(regularizer=name)
            for name in ("hard", "linear", "logarithmic", "mixture")
        ),
    ],
    ids=lambda model: repr(model)[:70],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_configuration_learns_and_its_outputs_agree(model, n_classes):
    X, y, given = noisy(n_classes, 300)
    names = np.array(["ant", "bee", "cat"])
    model.fit(X, names[given])
    assert model.score(X, names[y]) > 0.95

    queries = np.vstack([3 * blobs(3000, seed=1)[0], np.full(4, 1e9)])
    predicted, stages = model.predict(queries), list(model.staged_predict(queries))
    assert len(stages) == len(model.stages_) == model.n_stages + 1
    assert_array_equal(stages[-1], predicted)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(queries)
        assert_array_equal(
            names[scores.argmax(axis=1) if n_classes > 2 else 1 * (scores > 0)], predicted
        )
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(queries)
        assert_allclose(proba.sum(axis=1), 1)
        assert_array_equal(names[proba.argmax(axis=1)], predicted)


def test_a_users_own_regulariser_sets_the_weights():
    class Halving:
        def weights(self, losses, age):
            return np.where(losses < 1, 1, 0.5)

    X, _, y = noisy()
    assert set(SPLClassifier(regularizer=Halving()).fit(X, y).stages_[1].weights) == {0.5, 1}


@both
def test_weight_zero_equals_a_removed_row_and_order_does_not_matter(kind):
    X, _, y = noisy(3, 150)
    order = np.random.default_rng(0).permutation(150)
    extra = np.vstack([X[order], np.full((2, 4), 1000)]), np.append(y[order], [0, 3])
    ignoring, without = kind().fit(*extra, np.append(np.ones(150), [0, 0])), kind().fit(X, y)
    assert ignoring.classes_.tolist() == [0, 1, 2, 3]
    assert_array_equal(ignoring.decision_function(X)[:, :3], without.decision_function(X))
    assert_array_equal(
        ignoring.stages_[-1].weights, np.append(without.stages_[-1].weights[order], [0, 0])
    )
    assert 3 not in ignoring.predict(extra[0])


@both
def test_neither_copying_the_data_nor_scaling_the_weights_changes_the_model(kind):
    X, _, y = noisy(3, 150)
    expected = kind().fit(X, y).decision_function(X)
    for model in (
        kind().fit(np.tile(X, (16, 1)), np.tile(y, 16)),
        kind().fit(X, y, np.full(150, 2.0**-12)),
    ):
        assert_allclose(model.decision_function(X), expected, atol=1e-9)


def test_oversampling_does_not_hide_wrong_labels():
    X, y, given = noisy()
    rows = np.random.default_rng(0).integers(600, size=1500)
    model = ESPLClassifier().fit(X[rows], given[rows])
    assert model.score(X, y) > 0.97
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.05)


def test_a_learner_that_memorises_still_finds_the_noise():
    X, _, given = noisy()
    model = ESPLClassifier(RandomForestClassifier(15, random_state=0), n_stages=1).fit(X, given)
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("separation", [0, 0.5, 2])
@pytest.mark.filterwarnings(AT_CHANCE)
def test_probabilities_are_calibrated_where_classes_overlap(separation):
    X, y = blobs(6000, separation=separation)
    proba = ESPLClassifier(balance=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert proba.max(axis=1).mean() == pytest.approx(
        np.mean(proba.argmax(axis=1) == y[1000:]), abs=0.04
    )


@both
def test_a_class_that_the_users_svc_weighs_zero_equals_its_removal(kind):
    X, _, y = noisy(3, 150)
    ignoring = kind(SVC(class_weight={0: 0})).fit(X, y)
    assert ignoring.classes_.tolist() == [0, 1, 2]
    assert_array_equal(ignoring.predict(X), kind(SVC()).fit(X[y > 0], y[y > 0]).predict(X))


@both
@pytest.mark.parametrize("n_rare", [1, 2, 3])
@pytest.mark.parametrize("n_common_classes", [1, 2])
def test_a_class_of_very_few_rows_is_still_predicted(kind, n_rare, n_common_classes):
    X, y = blobs(100, 2)
    rare = 8 + 0.1 * np.arange(n_rare)[:, None] * [1, -1]
    X, y = np.vstack([X, rare]), np.append(y % n_common_classes, [9] * n_rare)
    predicted = kind().fit(X, y).predict(X)
    assert_array_equal(predicted == 9, y == 9)


@pytest.mark.parametrize("n_rows", [2, 6, 200])
def test_separable_data_gives_no_errors_and_no_suspects(n_rows):
    X, y = blobs(n_rows, separation=20)
    model = ESPLClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model.mislabel_proba_.max() < 0.05


def test_constant_columns_alone_give_the_commoner_class():
    model = ESPLClassifier(balance=0).fit(np.ones((40, 3)), [0] * 10 + [1] * 30)
    assert model.predict(np.zeros((1, 3))).tolist() == [1]


@pytest.mark.parametrize("rate", [0, 0.2])
@pytest.mark.parametrize(("n_rows", "n_bits"), [(400, 2), (400, 3), (8000, 3)])
def test_discrete_rows_take_their_majority_label(n_rows, n_bits, rate):
    X = np.random.default_rng(0).integers(2, size=(n_rows, n_bits))
    y = X.sum(axis=1) % 2
    assert ESPLClassifier().fit(X, flip_labels(y, rate)).score(X, y) == 1


@pytest.mark.parametrize("estimator", [None, SVC(kernel="linear"), LogisticRegression()], ids=repr)
def test_wide_sparse_input(estimator):
    random, y = np.random.default_rng(0), np.arange(300) % 2
    columns = 2 * random.integers(30, size=(300, 8)) + y[:, None]
    X = sp.csr_matrix((np.ones(columns.size), columns.ravel(), 8 * np.arange(301)), (300, 5000))
    assert ESPLClassifier(estimator).fit(X, flip_labels(y, 0.1)).score(X, y) > 0.97


def test_streaming_the_kernels_changes_nothing_but_the_memory(monkeypatch):
    X, y = blobs(700, 4, 3, separation=3)
    held = ESPLClassifier().fit(X, y).predict_proba(X)
    monkeypatch.setattr("splkit.members.streaming._HELD_CELLS", 0)
    assert_allclose(ESPLClassifier().fit(X, y).predict_proba(X), held, atol=1e-3)


@pytest.mark.parametrize("weight", [0, 1])
def test_an_audit_alone_gives_the_verdicts_of_a_whole_fit(weight):
    X, _, y = noisy(3, 200)
    y, weights = np.where(np.arange(200) < 9, np.nan, y), np.where(np.arange(200) < 190, 1, weight)
    issues, model = (
        find_label_issues(X, y, weights, threshold=0),
        ESPLClassifier().fit(X, y, weights),
    )
    assert_allclose(issues["probability"], model.mislabel_proba_[issues["row"]], atol=1e-5)
    assert_array_equal(issues["suggested_label"], model.suggested_labels_[issues["row"]])


def test_any_n_jobs_gives_the_same_bits():
    X, _, y = noisy(3, 3000)
    one, three = (ESPLClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))
    assert_array_equal(one.mislabel_proba_, three.mislabel_proba_)


def test_label_issues_form_a_table_worst_first():
    X, y, given = noisy(3)
    names = np.array(["ant", "bee", "cat"])
    table = pd.DataFrame(find_label_issues(X, pd.Series(names[given], index=np.arange(600)[::-1])))
    assert list(table) == ["row", "given_label", "suggested_label", "probability"]
    assert table.probability.is_monotonic_decreasing
    assert table.probability.min() >= 0.5
    assert_array_equal(table.given_label, names[given][table.row])
    assert np.mean(table.suggested_label == names[y][table.row]) > 0.9
    assert len(set(table.row) & set(np.flatnonzero(given != y))) > 0.9 * np.sum(given != y)
    everything = find_label_issues(X, given, threshold=0, classifier=ESPLClassifier(GaussianNB()))
    assert sorted(everything["row"]) == list(range(600))


def test_a_stage_that_does_not_converge_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        SPLClassifier(SVC(max_iter=3)).fit(*blobs(100))


class Overweight:
    def weights(self, losses, age):
        return losses + 2


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"estimator": KNeighborsClassifier()}, TypeError, "no sample_weight"),
        ({"estimator": LinearRegression()}, TypeError, "no decision_function or predict_proba"),
        ({"estimator": LogisticRegression}, TypeError, "instance"),
        ({"estimator": SVC(kernel="precomputed")}, TypeError, "precomputed"),
        ({"estimator": svm.SVC(decision_function_shape="ovo")}, TypeError, "ovr"),
        ({"estimator": SVC(C=-1)}, ValueError, "C must be"),
        ({"estimator": SVC(), "C": 2}, ValueError, "default SVM"),
        ({"final_estimator": "logistic"}, TypeError, "final_estimator must be"),
        ({"final_estimator": LinearRegression()}, TypeError, "must be a classifier"),
        ({"regularizer": "soft"}, ValueError, "regularizer must be"),
        ({"regularizer": np.exp}, TypeError, r"weights\(losses, age\)"),
        ({"regularizer": Overweight()}, ValueError, "from 0 to 1"),
        ({"balance": 2}, ValueError, "balance must be"),
        ({"gamma": "scale"}, ValueError, "gamma must be"),
        ({"n_stages": -1}, ValueError, "n_stages must be"),
        ({"n_folds": 1}, ValueError, "n_folds must be"),
        ({"scaling": True}, ValueError, "scaling must be"),
        ({"pace": "fast"}, ValueError, "pace must be"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_what_cannot_work_is_refused_with_the_reason(settings, error, cause):
    with pytest.raises(error, match=cause):
        ESPLClassifier(**settings).fit(*blobs(60))


def test_the_chosen_settings_repeat_the_fit():
    X, y = blobs(300, 4, 3, separation=2)
    tuned = ESPLClassifier().fit(X, y)
    repeated = ESPLClassifier(C=tuned.C_, gamma=tuned.gamma_).fit(X, y)
    assert_array_equal(repeated.predict_proba(X), tuned.predict_proba(X))


def test_tuning_finds_structure_too_fine_for_the_first_kernel():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    rings = (8 * np.hypot(*X.T)).astype(int) % 2
    assert SPLClassifier().fit(X[:2000], rings[:2000]).score(X[2000:], rings[2000:]) > 0.85
