"""The fields of an ``SPLClassifier`` and an ``ESPLClassifier``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from splkit._estimator.base import Classifier
from splkit._estimator.inputs import LARGEST
from splkit._estimator.sparse import Csr
from splkit._jit.tiles import LINEAR
from splkit.persistence.fields import Fields, Record
from splkit.persistence.geometry import (
    describe_kernel,
    describe_rows,
    restore_kernel,
    restore_rows,
)
from splkit.self_paced import ESPLClassifier, SPLClassifier, Stage
from splkit.self_paced.base import MOST_STAGES, SelfPaced
from splkit.self_paced.noise import NoiseModel
from splkit.self_paced.other_learner import OtherModels
from splkit.self_paced.sample import Scaler
from splkit.self_paced.stacking import STACK_METHODS, Stack
from splkit.self_paced.svm_learner import SvmModels

_LARGEST_FACTOR = 1e6  # Of those that multiply a score, in turn. Fitted ones are near 1.
_LEAST_DEVIATION, _LEAST_RELATIVE_DEVIATION = 1e-162, 1e-15


@dataclass(frozen=True)
class Format:
    """A self-paced model may hold other models, so its format needs that of any model."""

    describe_model: Callable[[Any], Record]
    restore_model: Callable[[Fields], Classifier]

    def describe_run(self, model: SelfPaced) -> Record:
        """Return the fields that both classifiers have."""
        ages, betas, weights = map(np.array, zip(*model.stages_, strict=True))
        record = {
            "has_weight": np.isin(np.arange(len(model.classes_)), model._weighted_classes),
            "scaler": model._scaler and _describe_scaler(model._scaler),
            "tuned": {"C": model.C_, "gamma": model.gamma_} if hasattr(model, "C_") else None,
            "ages": ages,
            "betas": betas,
            "row_weights": weights,
        }
        if isinstance(model._models, SvmModels):
            return record | {"svms": _describe_svms(model._models)}
        others = cast(OtherModels, model._models)
        learners = [self.describe_model(each) for each in others.fitted]
        return record | {"learners": learners, "units": others.mixing.diagonal()}

    def describe_espl(self, model: ESPLClassifier) -> Record:
        record = self.describe_run(model) | {
            "levels": [_describe_level(level) for level in model._levels],
            "temperature": model._temperature,
            "mislabel_proba": model.mislabel_proba_,
            "suggested": np.searchsorted(model.classes_, model.suggested_labels_),
            "noise_rate": model.noise_rate_,
        }
        if model._stacks:
            record["stack_method"] = model._stacks[0].method
            record["stacks"] = [self.describe_model(stack.classifier) for stack in model._stacks]
        return record

    def restore_spl(self, model: SPLClassifier, fields: Fields) -> None:
        n_stages = self._restore_run(model, fields)
        model._last = model._models.blend(np.append(np.zeros(n_stages - 1), 1))

    def restore_espl(self, model: ESPLClassifier, fields: Fields) -> None:
        n_stages = self._restore_run(model, fields)
        model._levels = [
            _restore_level(level, count, len(model._weighted_classes))
            for count, level in enumerate(fields.records("levels", n_stages, n_stages), 1)
        ]
        model._blend = model._models.blend(model._levels[-1].weights)
        model._temperature = fields.number("temperature", 0, _LARGEST_FACTOR)
        is_stacked = "stacks" in fields or model.final_estimator is not None
        model._stacks = self._restore_stacks(model, fields) if is_stacked else None

        n_rows, last_class = len(model.stages_[0].weights), len(model.classes_) - 1
        model.mislabel_proba_ = fields.reals("mislabel_proba", n_rows, low=0, high=1)
        suggested = fields.integers("suggested", n_rows, high=last_class)
        model.suggested_labels_ = model.classes_[suggested]
        model.noise_rate_ = fields.number("noise_rate", 0)

    def _restore_run(self, model: SelfPaced, fields: Fields) -> int:
        """Restore what both classifiers have, and return the number of stages."""
        n_classes, width = len(model.classes_), model.n_features_in_
        model._weighted_classes = np.flatnonzero(fields.flags("has_weight", n_classes))
        fields.require(len(model._weighted_classes) >= 2, "has_weight", "be true of two classes")
        model._scaler = (
            _restore_scaler(fields.record("scaler"), width) if "scaler" in fields else None
        )
        if "tuned" in fields:
            tuned = fields.record("tuned")
            model.C_, model.gamma_ = tuned.number("C", 0), tuned.number("gamma", 0)

        ages = fields.findings("ages", None, n_classes)
        fields.require(n_stages := len(ages), "ages", "have at least one stage")
        betas = fields.findings("betas", n_stages, n_classes)
        weights = fields.reals("row_weights", n_stages, None, low=0, high=1)
        model.stages_ = list(map(Stage, ages, betas, weights))
        if "svms" in fields:
            sizes = n_stages, len(model._weighted_classes), width
            model._models = _restore_svms(fields.record("svms"), *sizes)
        else:
            model._models = self._restore_learners(model, fields)
        return n_stages

    def _restore_learners(self, model: SelfPaced, fields: Fields) -> OtherModels:
        n_stages = len(model.stages_)
        fields.require(n_stages <= MOST_STAGES + 1, "learners", "be no more than a fit allows")
        learners = [
            self._restore_part(model, record, model.n_features_in_)
            for record in fields.records("learners", n_stages, n_stages)
        ]
        can_score = (isinstance(each, SelfPaced) for each in learners)
        fields.require(all(can_score), "learners", "be self-paced classifiers")
        units = fields.reals("units", n_stages, low=1 / LARGEST)
        return OtherModels(learners, np.diag(units), model.classes_[model._weighted_classes])

    def _restore_stacks(self, model: ESPLClassifier, fields: Fields) -> list[Stack]:
        n_stages, n_classes = len(model.stages_), len(model._weighted_classes)
        method, columns = (
            fields.choice("stack_method", STACK_METHODS),
            1 if n_classes == 2 else n_classes,
        )
        stacks = [
            Stack(self._restore_part(model, record, count * columns), count, method)
            for count, record in enumerate(fields.records("stacks", n_stages, n_stages), 1)
        ]
        for name in filter(model._offers, ("decision_function", "predict_proba")):
            fields.require(hasattr(stacks[-1].classifier, name), "stacks", f"offer {name}")
        return stacks

    def _restore_part(self, whole: SelfPaced, fields: Fields, width: int) -> Classifier:
        """Return a classifier that takes ``width`` features and scores the whole's classes."""
        part, classes = self.restore_model(fields), whole.classes_[whole._weighted_classes]
        fields.require(part.n_features_in_ == width, "n_features", f"be {width}")
        fields.require(np.array_equal(part.classes_, classes), "classes", "be its owner's")
        return part


def _describe_scaler(scaler: Scaler) -> Record:
    return {"mean": scaler.mean, "deviation": scaler.deviation, "compress": scaler.compress}


def _restore_scaler(fields: Fields, width: int) -> Scaler:
    mean = fields.reals("mean", width)
    deviation = fields.reals("deviation", width, low=_LEAST_DEVIATION, high=np.inf)
    is_resolved = deviation > _LEAST_RELATIVE_DEVIATION * np.abs(mean)
    fields.require(is_resolved.all(), "deviation", "exceed the mean's rounding error")
    return Scaler(mean, deviation, fields.flag("compress"))


def _describe_svms(svms: SvmModels) -> Record:
    return {
        "kernel": describe_kernel(svms.kernel),
        "centres": describe_rows(svms.centres),
        "n_centres": svms.sizes,
        # This is their order in a fitted model's memory, on which the last bit of a blend depends.
        "coefficients": np.moveaxis(svms.coefficients, 2, 0),
        "intercepts": svms.intercepts,
        "origin": svms.origin,
    }


def _restore_svms(fields: Fields, n_stages: int, n_classes: int, width: int) -> SvmModels:
    kernel = restore_kernel(fields.record("kernel"))
    coefficients = fields.reals("coefficients", None, n_stages, n_classes - 1)
    centres = restore_rows(fields, "centres", len(coefficients), width)
    origin = fields.reals("origin", width) if "origin" in fields else None
    is_movable = kernel.kind == LINEAR and not isinstance(centres, Csr)
    fields.require(origin is None or is_movable, "origin", "belong to a dense linear model")
    return SvmModels(
        kernel,
        centres,
        fields.counts("n_centres", n_classes, len(centres)),
        np.moveaxis(coefficients, 0, 2),
        fields.reals("intercepts", n_stages, n_classes * (n_classes - 1) // 2),
        origin,
    )


def _describe_level(level: NoiseModel) -> Record:
    weights, bias, flips, prior = level
    return {"weights": weights, "bias": bias, "flips": flips, "prior": prior}


def _restore_level(fields: Fields, n_stages: int, n_classes: int) -> NoiseModel:
    weights = fields.reals("weights", n_stages, high=_LARGEST_FACTOR)
    fields.require(np.abs(weights).max() > 1 / LARGEST, "weights", "give some stage a say")
    return NoiseModel(
        weights,
        fields.reals("bias", n_classes),
        fields.findings("flips", n_classes, n_classes),
        fields.findings("prior", n_classes),
    )
