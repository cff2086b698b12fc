"""What ``save`` refuses, and what it does to the file system."""

import copy
import datetime
import os
import stat

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import splkit
from splkit import SVC, ESPLClassifier, MKDPDClassifier, SPLClassifier
from splkit.exceptions import NotFittedError
from splkit.self_paced import LinearWeighting
from tests.estimator.estimators import each_estimator
from tests.persistence.zoo import X, specimen, y

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


class MySVC(SVC):
    pass


class MyWeighting(LinearWeighting):
    pass


def dot(left, right):
    return left @ right.T


@pytest.fixture
def model():
    return specimen("svc").model


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.splkit"
    path.write_bytes(b"old")
    return path


def assert_untouched(old):
    assert old.read_bytes() == b"old"
    assert [*old.parent.iterdir()] == [old]


@pytest.mark.parametrize(
    ("unstorable", "cause"),
    [
        (SVC(kernel=dot), "SVC.kernel, of type function"),
        (SPLClassifier(SVC(kernel=dot), n_stages=0), "SPLClassifier.estimator.kernel"),
        (SPLClassifier(LogisticRegression(), n_stages=0), "estimator, .*LogisticRegression"),
        (ESPLClassifier(final_estimator=LogisticRegression(), n_stages=0), "final_estimator"),
        (SPLClassifier(regularizer=MyWeighting()), "regularizer, .* subclass of LinearWeighting"),
        (MKDPDClassifier(density=lambda rows: np.ones(len(rows))), "density, of type function"),
        (SVC(random_state=np.random.Generator(np.random.Philox(0))), "random_state"),
        (MySVC(), "MySVC, a subclass of SVC"),
        (make_pipeline(SVC()), "Pipeline"),
    ],
)
def test_what_only_pickle_can_store_is_refused(unstorable, cause, old):
    with pytest.raises(TypeError, match=f"{cause}.*Use pickle"):
        splkit.save(unstorable.fit(X, y), old)
    assert_untouched(old)


def test_labels_of_a_foreign_class_are_refused(old):
    days = [datetime.date(2020, 1, 1 + label) for label in y]
    with pytest.raises(TypeError, match=r"classes_, of type datetime\.date.*Use pickle"):
        splkit.save(SVC().fit(X, days), old)


@each_estimator
def test_an_unfitted_model_is_refused(kind, old):
    with pytest.raises(NotFittedError):
        splkit.save(kind(), old)
    assert_untouched(old)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("svc-poly", {"probability": True}),
        ("svc", {"n_jobs": 0}),
        ("mkdpd", {"out_of_sample": "guess"}),
        ("mkdpd-repeats", {"penalty": "stretching"}),
    ],
)
def test_a_model_that_would_not_load_is_not_written(name, change, old):
    with pytest.raises(ValueError, match=f"(would not load.*|^){next(iter(change))}"):
        splkit.save(copy.copy(specimen(name).model).set_params(**change), old)
    assert_untouched(old)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("step", ["chmod", "fsync", "replace"])
def test_a_failed_save_leaves_the_old_file_and_no_litter(step, failure, model, old, monkeypatch):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(failure):
        splkit.save(model, old)
    assert_untouched(old)


@pytest.mark.parametrize("name", ["model", "é" * 120])
def test_a_relative_name_is_used_as_given(name, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    splkit.save(model, name)
    assert len(os.listdir()) == 1
    assert repr(splkit.load(name)) == repr(model)


def test_file_system_errors_name_the_users_path(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="wanted"):
        splkit.save(model, tmp_path / "absent" / "wanted")
    with pytest.raises(FileNotFoundError, match="wanted"):
        splkit.load(tmp_path / "wanted")
    with pytest.raises(IsADirectoryError):
        splkit.save(model, tmp_path)


@posix_only
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(model, old):
    new, umask = old.with_name("new"), os.umask(0o027)
    try:
        old.chmod(0o664)
        splkit.save(model, old)
        splkit.save(model, new)
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (old, new)] == [0o664, 0o640]


def test_a_read_only_file_is_kept(model, old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # No mode would stop the superuser.
    with pytest.raises(PermissionError):
        splkit.save(model, old)
    assert_untouched(old)


@posix_only
@pytest.mark.parametrize("target", ["model.splkit", "not yet there"])
def test_a_link_is_written_through(target, model, old):
    link = old.with_name("latest")
    link.symlink_to(target)
    splkit.save(model, link)
    assert link.is_symlink()
    assert repr(splkit.load(old.with_name(target))) == repr(model)


@posix_only
def test_a_special_file_is_not_replaced(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a file"):
        splkit.save(model, pipe)
    assert pipe.is_fifo()
