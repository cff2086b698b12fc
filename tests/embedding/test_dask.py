"""Comparisons and searches on a real cluster of worker processes, over loopback."""

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from splkit import SVC
from splkit.evaluation import compare
from tests.estimator.estimators import ALL
from tests.strategies import blobs

DATASETS = {f"blobs {seed}": blobs(60, separation=1, seed=seed) for seed in range(2)}


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # With no dashboard the scheduler still serves HTTP, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, scheduler_kwargs=scheduler, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_comparison_on_the_cluster_equals_one_at_home(client):
    estimators, before = {kind.__name__: kind() for kind in ALL}, tasks_done(client)
    away = compare(estimators, DATASETS, cv=2, executor=client.get_executor())
    assert tasks_done(client) - before == len(ALL) * len(DATASETS) * 2
    for metric, scores in compare(estimators, DATASETS, cv=2).scores.items():
        assert_array_equal(away.scores[metric], scores)


def test_a_fit_that_fails_on_a_worker_names_its_data_set(client):
    X, y = blobs(60)
    with pytest.raises(ValueError, match=r"Data set 'huge', fold 1, 'svc': X .* too large"):
        compare({"svc": SVC()}, DATASETS | {"huge": (X * 1e200, y)}, executor=client.get_executor())


def test_a_grid_search_on_the_cluster_equals_one_at_home(client):
    X, y = DATASETS["blobs 0"]

    def search(n_jobs):
        grid = {"model": [kind() for kind in ALL]}
        searcher = GridSearchCV(Pipeline([("model", SVC())]), grid, cv=2, n_jobs=n_jobs)
        return searcher.fit(X, y).cv_results_["mean_test_score"]

    before = tasks_done(client)
    with joblib.parallel_config("dask"):
        away = search(-1)
    assert tasks_done(client) > before
    assert_array_equal(away, search(1))
