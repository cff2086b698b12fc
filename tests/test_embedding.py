"""splkit inside someone else's process: forks, threads, interrupts and odd file systems."""

import _thread
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import splkit
from splkit._jit.threads import Team, usable_cores
from tests.estimator.estimators import SUPERVISED, each_estimator
from tests.strategies import blobs

X, y = blobs(3000, separation=1.5)


def scores(kind):
    labels = y if kind in SUPERVISED else np.where(np.arange(len(y)) < 20, y, -1)
    return kind(n_jobs=2).fit(X, labels).decision_function(X)


@each_estimator
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_pool_works_after_a_fit(kind):
    expected = scores(kind)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(scores, [kind]).get(timeout=120), expected)


@each_estimator
def test_four_threads_fit_at_once_and_leave_no_thread_behind(kind):
    before, expected = threading.active_count(), scores(kind)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(scores, [kind] * 4):
            assert_array_equal(result, expected)
    assert threading.active_count() == before


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [splkit.SVC(C=1e9), splkit.ESPLClassifier(C=1e9, gamma=0.3)], ids=repr
)
def test_an_interrupt_ends_an_endless_fit_and_keeps_the_last_one(model, n_classes):
    easy = blobs(3000, n_classes=n_classes, separation=50)
    expected = model.fit(*easy).decision_function(X)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*blobs(20_000, n_classes=n_classes, separation=0))
    assert_array_equal(model.decision_function(X), expected)


def test_a_team_covers_its_range_once_even_when_nested():
    visits = np.zeros((5, 1001), int)
    with Team(3) as team:

        def visit(row):
            team.split(lambda part: np.add.at(visits[row], part, 1), 1001, cost_each=1e5)

        team.map(visit, range(5))
    assert (visits == 1).all()


def test_a_team_raises_the_first_failure():
    with pytest.raises(ZeroDivisionError), Team(3) as team:
        team.map(lambda number: 1 / (number - 50), range(100))


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_a_worker_process_thread_limit_is_honoured(variable, monkeypatch):
    monkeypatch.setenv(variable, "1")
    assert usable_cores() == Team(None).size == 1


def run_a_kernel(**environment):
    """Call one small kernel in a new process, and return whether its code came from the disk."""
    program = (
        "import numpy as np; from splkit._jit.votes import tally; scores = np.empty((1, 2))\n"
        "tally(np.ones((1, 1)), False, scores); assert scores.tolist() == [[1, 0]]\n"
        "print(bool(tally.stats.cache_hits))"
    )
    root, variables = Path(splkit.__file__).parents[1], os.environ | environment
    return (
        subprocess.check_output([sys.executable, "-c", program], cwd=root, env=variables).strip()
        == b"True"
    )


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_compile_cache_is_a_miss_and_heals(damaged, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert not run_a_kernel(**cache)
    (path,) = tmp_path.rglob(damaged)
    path.write_bytes(path.read_bytes()[:100])
    assert not run_a_kernel(**cache)
    assert run_a_kernel(**cache)
