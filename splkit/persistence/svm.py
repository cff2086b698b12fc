"""The fields of an ``SVC``."""

import importlib
import sys
from typing import Any

import numpy as np

from splkit._estimator.inputs import as_features
from splkit._estimator.sparse import Csr, is_scipy_sparse
from splkit._jit.tiles import LINEAR, Kernel
from splkit.geometry.expansion import Expansion
from splkit.persistence.fields import Fields, Record
from splkit.persistence.geometry import (
    describe_kernel,
    describe_rows,
    restore_kernel,
    restore_rows,
)
from splkit.svm import SVC
from splkit.svm.decisions import pair_expansion


def describe_svc(model: SVC) -> Record:
    record = {
        "n_rows": model.shape_fit_[0],
        "class_weight": model.class_weight_,
        "has_weight": model._has_weight,
        "support": model.support_,
        "support_costs": model._support_costs,
        "n_support": model.n_support_,
        "dual_coef": model.dual_coef_,
        "intercept": model.intercept_,
        "curves": model._curves,
        "n_iter": model.n_iter_,
        "kkt_gap": model.kkt_gap_,
        "dual_objective": model.dual_objective_,
        "converged": not model.fit_status_,
    }
    function = model._expansion
    if len(function.centres.shape) == 1:  # The kernel is precomputed.
        return record
    vectors: Any = model.support_vectors_
    if is_scipy_sparse(vectors):
        record["sparse_array"] = type(vectors).__name__ == "csr_array"
        vectors = Csr.from_scipy(vectors)
    return record | {
        "kernel": describe_kernel(function.kernel),
        "support_vectors": describe_rows(vectors),
        "coef": function.centres if function.coefficients is None else None,
    }


def restore_svc(model: SVC, fields: Fields) -> None:
    model._check_parameters()
    n_classes, n_rows = len(model.classes_), fields.integer("n_rows", 2, sys.maxsize)
    n_pairs = n_classes * (n_classes - 1) // 2
    model.shape_fit_ = n_rows, model.n_features_in_
    model.class_weight_ = fields.findings("class_weight", n_classes)
    model._has_weight = fields.flags("has_weight", n_classes)
    fields.require(model._has_weight.sum() >= 2, "has_weight", "be true of two classes")

    model.support_ = fields.integers("support", None, high=n_rows - 1)
    n_vectors = len(model.support_)
    model._support_costs = fields.reals("support_costs", n_vectors, low=0, high=np.inf)
    model.n_support_ = fields.counts("n_support", n_classes, n_vectors)
    model.dual_coef_ = fields.reals("dual_coef", n_classes - 1, n_vectors)
    model.intercept_ = fields.reals("intercept", n_pairs)
    model._expansion = _restore_function(model, fields)

    is_calibrated = "curves" in fields
    fields.require(is_calibrated or not model._calibrates, "curves", "exist if probability=True")
    model._curves = fields.reals("curves", n_pairs, 2, 2, low=0) if is_calibrated else None
    model.n_iter_ = fields.integers("n_iter", n_pairs, high=sys.maxsize)
    model.kkt_gap_ = fields.findings("kkt_gap", n_pairs)
    model.dual_objective_ = fields.findings("dual_objective", n_pairs)
    model.fit_status_ = int(not fields.flag("converged"))


def _restore_function(model: SVC, fields: Fields) -> Expansion:
    """Set the kernel's attributes, and return the pairs' decision functions."""
    n_rows, width = model.shape_fit_
    centres: Any
    if "kernel" in fields:
        kernel = restore_kernel(fields.record("kernel"))
        centres = restore_rows(fields, "support_vectors", len(model.support_), width)
        model.gamma_, model.support_vectors_ = kernel.gamma, centres
        if isinstance(centres, Csr):
            model.support_vectors_ = _as_scipy(centres, fields.flag("sparse_array"))
            # Narrow rows were held densely in the fit, and the layout decides the last bit.
            centres = as_features(model.support_vectors_) if len(centres) else centres
        if "coef" in fields:
            fields.require(kernel.kind == LINEAR, "coef", "belong to a linear kernel")
            weights = fields.reals("coef", len(model.intercept_), width)
            return Expansion(kernel, weights, None, model.intercept_)
    else:
        fields.require(n_rows == width, "n_rows", "equal n_features if the kernel is precomputed")
        kernel, centres, model.support_vectors_ = Kernel(LINEAR), model.support_, np.empty((0, 0))
    coefficients, intercepts = model.dual_coef_[None], model.intercept_[None]
    return pair_expansion(kernel, centres, model.n_support_, coefficients, intercepts, None)


def _as_scipy(rows: Csr, is_array: bool) -> Any:
    try:
        matrix = rows.to_scipy()
    except ImportError as error:
        raise ValueError("its support vectors are sparse, so it needs SciPy.") from error
    return importlib.import_module("scipy.sparse").csr_array(matrix) if is_array else matrix
