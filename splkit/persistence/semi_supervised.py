"""The fields of a ``LapRLSClassifier`` and an ``MKDPDClassifier``.

The rows are stored once, and each view's points are mapped from them again. That also keeps a
training row at distance zero from its own point on a processor that rounds differently.
"""

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.labels import UNLABELLED
from splkit._estimator.sparse import Csr
from splkit._jit.graphs import Graph
from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Matrix
from splkit.ensemble.calibration import Calibration
from splkit.ensemble.weights import Committee
from splkit.geometry.neighbors import NeighborIndex
from splkit.graph.laplacian import sources, symmetrised
from splkit.graph.neighbors import Manifold
from splkit.members.base import KernelScorer
from splkit.persistence.fields import FINITE, Fields, Record
from splkit.persistence.geometry import describe_rows, restore_sparse
from splkit.persistence.scorers import describe_lens, describe_scorer, restore_lens, restore_scorer
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from splkit.semi_supervised.base import ManifoldClassifier
from splkit.semi_supervised.survey import Survey

_MOST_VIEWS, _MOST_MEMBERS = 8, 16  # Each may cost a copy of the rows.
_HEAVIEST_EDGE = 2.0


def describe_laprls(model: LapRLSClassifier) -> Record:
    return _describe(model) | {"sigma": model.sigma_}


def restore_laprls(model: LapRLSClassifier, fields: Fields) -> None:
    _restore(model, fields, most_views=1)
    model.sigma_ = fields.number("sigma", 0)


def describe_mkdpd(model: MKDPDClassifier) -> Record:
    return _describe(model) | {"density": model.density_, "sigma": model.sigma_}


def restore_mkdpd(model: MKDPDClassifier, fields: Fields) -> None:
    _restore(model, fields, _MOST_VIEWS)
    if model.penalty == "stretching":
        have_widths = (isinstance(each, KernelScorer) for each in model._committee.scorers)
        fields.require(all(have_widths), "members", "have Gaussians if penalty='stretching'")
    model.density_ = fields.findings("density", len(model._codes))
    model.sigma_ = fields.findings("sigma", len(model._codes))


def _describe(model: ManifoldClassifier) -> Record:
    model._require_same_settings()
    survey, committee = model._survey, model._committee
    members = zip(committee.views, committee.scorers, strict=True)
    return {
        "rows": survey.rows,
        "nodes": survey.nodes,
        "labels": model._codes,
        "views": [_describe_view(manifold) for manifold in survey.manifolds],
        "own_graph": survey.own_graph,
        "members": [{"view": view, **describe_scorer(scorer)} for view, scorer in members],
        "votes": committee.votes,
        "slope": model._calibration.slope,
        "offsets": model._calibration.offsets,
        "transduction": np.searchsorted(model.classes_, model.transduction_),
        "label_distributions": model.label_distributions_,
        "class_prior": model.class_prior_,
        "unreached": model.unreached_,
    }


def _restore(model: ManifoldClassifier, fields: Fields, most_views: int) -> None:
    survey = model._survey = _restore_survey(fields, model.n_features_in_, most_views)
    # Predicting by "relearn" is a fit, so every parameter must be as sound as for one.
    model._check_parameters()
    model._fitted_settings = model._settings()
    model._given_prior(model.classes_)

    n_rows, n_classes = len(survey.nodes), len(model.classes_)
    codes = model._codes = fields.integers("labels", n_rows, low=UNLABELLED, high=n_classes - 1)
    counts = np.bincount(codes[codes != UNLABELLED], minlength=n_classes)
    fields.require(counts.all(), "labels", "include every class")
    model._committee = _restore_committee(fields, survey.manifolds, n_classes)
    model._calibration = Calibration(
        fields.number("slope", 0, LARGEST), fields.reals("offsets", n_classes)
    )
    model.transduction_ = model.classes_[
        fields.integers("transduction", n_rows, high=n_classes - 1)
    ]
    model.label_distributions_ = fields.reals(
        "label_distributions", n_rows, n_classes, low=0, high=1
    )
    model.class_prior_ = fields.findings("class_prior", n_classes)
    model.unreached_ = fields.flags("unreached", n_rows)


def _restore_survey(fields: Fields, width: int, most_views: int) -> Survey:
    rows, own_graph = fields.reals("rows", None, width), fields.flag("own_graph")
    fields.require(own_graph or (rows != rows[:1]).any(), "rows", "not all be the same")
    nodes = fields.onto("nodes", None, count=len(rows))
    manifolds = [_restore_view(view, rows) for view in fields.records("views", 1, most_views)]
    return Survey(rows, nodes, manifolds, own_graph)


def _describe_view(manifold: Manifold) -> Record:
    return {
        "lens": describe_lens(manifold.lens),
        "neighbors": manifold.neighbors.nearest,
        "squared_distances": manifold.neighbors.squared,
        "order": manifold.order,
        "edges": describe_rows(_upper_triangle(manifold.graph)),
    }


def _restore_view(fields: Fields, rows: Matrix) -> Manifold:
    n_rows, width = rows.shape
    nearest = fields.integers("neighbors", n_rows, None, high=n_rows - 1)
    fields.require(0 < nearest.shape[1] < n_rows, "neighbors", "be some of the other rows")
    squared = fields.reals("squared_distances", *nearest.shape, low=0, high=FINITE)
    fields.require((np.diff(squared) >= 0).all(), "squared_distances", "rise along each row")
    order = fields.onto("order", n_rows, count=n_rows)
    graph = _restore_graph(fields.record("edges"), n_rows)
    lens = restore_lens(fields.record("lens"), width)
    index = NeighborIndex(lens(rows, Team()))
    return Manifold(lens, index, Neighbors(squared, nearest), order, graph)


def _upper_triangle(graph: Graph) -> Csr:
    upper = sources(graph) < graph.targets
    offsets = np.append(0, np.cumsum(upper))[graph.offsets]
    return Csr(graph.weights[upper], graph.targets[upper], offsets, len(offsets) - 1)


def _restore_graph(fields: Fields, n_nodes: int) -> Graph:
    """Mirror the stored triangle: whatever it holds, the graph is then symmetric."""
    edges = restore_sparse(fields, n_nodes, n_nodes)
    fields.require((edges.owners() < edges.columns).all(), "columns", "lie above the diagonal")
    weights = fields.reals("values", None, low=0, high=_HEAVIEST_EDGE)
    fields.require(weights.sum() > 1 / LARGEST, "values", "give some edge weight")
    return symmetrised(edges.offsets, edges.columns.astype(np.int64), weights)


def _restore_committee(fields: Fields, manifolds: list[Manifold], n_classes: int) -> Committee:
    n_views = len(manifolds)
    members = fields.records("members", n_views, _MOST_MEMBERS)
    views = [member.integer("view", 0, n_views - 1) for member in members]
    fields.require(views[:n_views] == [*range(n_views)], "members", "start with one for each view")
    scorers = [
        restore_scorer(member, manifolds[view].points, n_classes)
        for member, view in zip(members, views, strict=True)
    ]
    return Committee(views, scorers, fields.reals("votes", len(members), low=0, high=1))
