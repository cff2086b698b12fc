"""All that a review was given and told. A file holds exactly this."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import library
from splkit._estimator.labels import UNLABELLED, check_class_count
from splkit._estimator.sparse import Features
from splkit._estimator.stored import SHARE, Below, Shape, require, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix
from splkit.data.cells import read_cell
from splkit.data.groups import group_codes
from splkit.data.labels import require_plain_marker
from splkit.data.tables import Table, read_table, require_labels_apart
from splkit.data.transformer import Transformer, fit_transformer
from splkit.members.outside import OutsideScores, outside_scores
from splkit.review.inputs import (
    aligned,
    as_annotator,
    first_ledger,
    read_answers,
    refuse_respellings,
    take_columns,
)
from splkit.review.learner import Beliefs, Learner
from splkit.review.ledger import Ledger
from splkit.review.members import prepare, without_features
from splkit.review.names import RowNames

_SEED = 0x5EED_04D3_12  # Unusual, so that the order is unrelated to any shuffle of the caller's.
_BYTES_PER_ROW, _BYTES_PER_SCORE = 6000, 160


@stored("review")
@dataclass(frozen=True)
class Project:
    """The rows, the ledger of their labels, and the caller's settings."""

    ledger: Ledger
    names: RowNames
    order: Annotated[
        Indexes, Shape(lambda it: it.ledger.n_rows), Below(lambda it: it.ledger.n_rows)
    ]
    """The fixed random order from which the estimates' sample is drawn."""
    transformer: Annotated[Transformer | None, Shape("n_columns", "n_features")]
    features: Annotated[Features | None, Shape(lambda it: it.ledger.n_rows, "n_features")]
    groups: Annotated[
        Indexes | None, Shape(lambda it: it.ledger.n_rows), Below(lambda it: 2 * it.ledger.n_rows)
    ]
    pred_probs: Annotated[
        Matrix | None, Shape(lambda it: it.ledger.n_rows, lambda it: len(it.ledger.declared)), SHARE
    ]
    frames: Literal["", "pandas", "polars", "pyarrow"]
    """The library that tables are returned in."""
    unlabeled: Any
    doubts_minus_one: bool
    """Whether the caller has yet to say if -1 is a class."""
    verbose: Any
    n_jobs: Any

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        classes: Any = None,
        groups: Any = None,
        pred_probs: Any = None,
        *,
        unlabeled: Any,
        verbose: Any,
        n_jobs: Any,
    ) -> "Project":
        """Check the arguments of ``Review``."""
        parameters.reporter(verbose)
        if X is None and pred_probs is None:
            raise ValueError("X is None, so pass pred_probs to judge the labels by.")
        table = None if X is None else read_table(X)
        if table is not None:
            table, y, groups = take_columns(table, y, groups)
            require_labels_apart(table, y)
        source = X if X is not None else y if library(y) else pred_probs
        index = source.index if library(source) == "pandas" else None
        named = {"y": y, "groups": groups, "pred_probs": pred_probs}
        y, groups, pred_probs = (aligned(each, index, name) for name, each in named.items())
        n_rows = len(pred_probs if table is None else table)

        marker = None if unlabeled is ... or read_cell(unlabeled)[0] == "gap" else unlabeled
        ledger = first_ledger(y, n_rows, classes, marker)
        doubts_minus_one = unlabeled is ... and (classes is None or -1 not in list(classes))
        if doubts_minus_one:
            require_plain_marker(ledger.names, "y")
        n_classes = len(ledger.names)
        n_bytes = n_rows * (_BYTES_PER_ROW + _BYTES_PER_SCORE * n_classes)
        check_class_count(n_classes, n_rows, n_bytes)
        transformer, features = (None, None) if table is None else _fit_features(table)
        frames: Any = library(source)
        return cls(
            ledger,
            RowNames.of(source, n_rows),
            np.random.default_rng(_SEED).permutation(n_rows),
            transformer,
            features,
            None if groups is None else group_codes(groups, n_rows),
            None if pred_probs is None else _read_probabilities(pred_probs, ledger, classes),
            frames,
            marker,
            doubts_minus_one and -1 not in ledger.names.tolist(),
            verbose,
            parameters.jobs(n_jobs),
        )

    def told(self, rows: Any, answers: Any, annotator: Any) -> "Project":
        """Check the arguments of ``tell``, and return the project with those answers."""
        entries = read_answers(rows, answers, self.names, self.unlabeled)
        ledger = self.ledger.told(*entries, as_annotator(annotator))
        refuse_respellings(self.ledger.standing.classes, ledger.standing.classes)
        if self.doubts_minus_one:
            require_plain_marker(ledger.names, "answers")
        return replace(self, ledger=ledger)

    def learner(self, team: Team) -> Learner:
        """Prepare the members."""
        if self.transformer is None or self.features is None:
            return Learner(without_features(len(self.order), self.groups), self.order)
        report = parameters.reporter(self.verbose)
        prepared = prepare(self.features, self.transformer.indicators, self.groups, report, team)
        report("learning from the labels", 0.7)
        return Learner(prepared, self.order)

    def beliefs(self, learner: Learner, team: Team, hidden: Indexes | None = None) -> Beliefs:
        """Learn from the labels as they stand, but for the final answers of any ``hidden`` rows."""
        ledger, standing, outside = self.ledger, self.ledger.standing, None
        if self.pred_probs is not None:  # A class that is new to them gets 0.
            columns = np.searchsorted(standing.classes, ledger.names[ledger.declared])
            proba = np.zeros((ledger.n_rows, len(standing.classes)))
            proba[:, columns] = self.pred_probs
            outside = OutsideScores.of(proba)
        if hidden is not None:
            standing = standing._replace(final=standing.final.copy())
            standing.final[hidden] = UNLABELLED
        return learner.beliefs(standing, outside, team)

    def _check_loaded(self) -> None:
        parameters.jobs(self.n_jobs)
        parameters.reporter(self.verbose)
        require(self.names.count == self.ledger.n_rows > 0, "names", "be one for each row")
        require(len(np.unique(self.order)) == len(self.order), "order", "hold each row once")
        require((self.transformer is None) == (self.features is None), "features", "be transformed")
        require(self.features is not None or self.pred_probs is not None, "features", "be there")


def _fit_features(table: Table) -> tuple[Transformer, Features]:
    """Return the transformer, and features that share no memory with the caller's rows."""
    transformer, (features, _) = fit_transformer(table, narrow=True)
    if isinstance(features, np.ndarray) and (features.base is not None or features is table.matrix):
        features = features.copy()
    return transformer, features


def _read_probabilities(pred_probs: Any, ledger: Ledger, classes: Any) -> Matrix:
    """Return them by sorted class. They come in the order of ``classes``, if that names all."""
    names = ledger.names
    if len(names) < 2:
        raise ValueError("pred_probs needs the classes that its columns stand for. Pass classes.")
    order = np.arange(len(names))
    if classes is not None and len(list(classes)) == len(names):
        order = np.array([names.tolist().index(name) for name in classes])
    places, codes = np.argsort(order), np.full(ledger.n_rows, UNLABELLED)
    codes[ledger.rows] = places[ledger.codes]
    return np.ascontiguousarray(
        outside_scores(pred_probs, names[order], codes).scores[0][:, places]
    )
