"""A part's declaration alone lets it be saved, loaded and checked."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pytest

import splkit
from splkit._estimator.base import Classifier
from splkit._estimator.stored import PARTS, SHARE, SHARED, Below, Given, Shape, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Indexes, Vector
from splkit.geometry.expansion import Expansion
from splkit.svm.decisions import pair_expansion
from tests.persistence.test_round_trip import assert_same
from tests.persistence.zoo import X, specimen


class Levels(NamedTuple):
    name: Any
    levels: tuple[str, ...]
    column: Annotated[int, Below("n_features")]


@dataclass(frozen=True)
class Amounts:
    shares: Annotated[Vector, Shape("n_features"), SHARE] | None
    order: Annotated[Indexes, Shape("n_features"), SHARED]
    rule: Literal["mean", "median"] = "mean"

    def _check_loaded(self):
        require(len(set(self.order)) == len(self.order), "order", "not repeat")


class Holder(Classifier):
    columns_: list[Levels | Amounts]
    _function: Annotated[Expansion, Given(n_outputs="n_classes")]
    _inner: Classifier | None

    def __init__(self, n_jobs=None):
        self.n_jobs = n_jobs


ORDER = np.array([3, 1, 0, 2])
LEVELS, AMOUNTS = Levels(("a", 1), ("x", "y"), 3), Amounts(np.full(4, 0.25), ORDER, "median")
PAIRS = pair_expansion(Kernel(RBF), X[:6], np.full(3, 2), X[:6, :2].T[None], X[:1, :3], None)


@pytest.fixture
def reloaded(tmp_path):
    before = dict(PARTS)
    for kind in (Levels, Amounts, Holder):
        stored(kind.__name__)(kind)

    def reloaded(*columns, function=PAIRS, inner=None):
        model = Holder()
        vars(model).update(classes_=np.arange(3), n_features_in_=4, columns_=list(columns))
        model._function, model._inner = function, inner
        splkit.save(model, tmp_path / "model")
        return splkit.load(tmp_path / "model")

    yield reloaded
    for name in PARTS.keys() - before.keys():
        del PARTS[name]


def test_unions_shared_arrays_and_nested_estimators_come_back(reloaded):
    columns, inner = [LEVELS, AMOUNTS, Amounts(None, ORDER)], specimen("mkdpd-pixels").model
    loaded = reloaded(*columns, inner=inner)
    assert_same(loaded.columns_, columns)
    assert loaded.columns_[1].order is loaded.columns_[2].order
    assert_same(loaded._function(X, Team()), PAIRS(X, Team()))
    assert_same(loaded._inner, inner)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (LEVELS._replace(column=4), "column must be an integer from 0 to 3"),
        (LEVELS._replace(levels=("x", 1)), r"levels\[1\] must"),
        (replace(AMOUNTS, shares=np.ones(3)), r"shares must have shape \(4,\)"),
        (replace(AMOUNTS, shares=np.full(4, np.nan)), "shares must hold only numbers from 0 to 1"),
        (replace(AMOUNTS, order=1.0 * ORDER), "order must be an array of int64"),
        (replace(AMOUNTS, order=ORDER // 2), "order must not repeat"),
        (replace(AMOUNTS, rule="mode"), "rule must be one of"),
    ],
)
def test_a_field_that_breaks_its_declaration_is_named(column, reason, reloaded):
    with pytest.raises(ValueError, match=reason):
        reloaded(column)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"intercept": np.zeros(4)}, "intercept must"),
        ({"groups": None}, "intercept must"),
        ({"groups": replace(PAIRS.groups, targets=PAIRS.groups.targets + 1)}, "targets must"),
        ({"groups": replace(PAIRS.groups, sizes=np.full(3, 3))}, "groups must"),
    ],
)
def test_an_expansion_cannot_reach_outside_its_arrays(change, reason, reloaded):
    with pytest.raises(ValueError, match=reason):
        reloaded(function=replace(PAIRS, **change))


def test_a_name_is_registered_once():
    with pytest.raises(TypeError, match="Two parts"):
        stored("scaler")(Levels)
