"""The functions that a semi-supervised model averages, and the lenses that they see through."""

import numpy as np

from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Matrix
from splkit.data.scaling import Lens, linear_map
from splkit.geometry.expansion import Expansion
from splkit.members.base import AmbientScorer, KernelScorer, Ramps, Scorer
from splkit.persistence.fields import FINITE, Fields, Record
from splkit.persistence.geometry import STEEPEST

_MOST_AXES = 256  # Loading multiplies the rows by each.
_LONGEST_AXIS = 1e3
_LARGEST_SCORE = 1e16  # Semi-learning squares scores in float32.


def describe_lens(lens: Lens) -> Record:
    return {
        "origin": lens.origin,
        "scales": lens.scales,
        "compress": lens.compress,
        "axes": lens.projection and lens.projection.centres,
        "normalise": lens.normalise,
    }


def restore_lens(fields: Fields, width: int) -> Lens:
    projection = None
    if "axes" in fields:
        axes, most = fields.reals("axes", None, width, high=_LONGEST_AXIS), min(width, _MOST_AXES)
        fields.require(0 < len(axes) <= most, "axes", f"number from 1 to {most}")
        projection = linear_map(axes.T)
    return Lens(
        fields.reals("origin", width) if "origin" in fields else None,
        fields.reals("scales", width, low=1 / FINITE) if "scales" in fields else None,
        fields.flag("compress"),
        projection,
        fields.flag("normalise"),
    )


def describe_scorer(scorer: Scorer) -> Record:
    record: Record = {"kind": "graph", "scores": scorer.scores}
    if not isinstance(scorer, KernelScorer | AmbientScorer):
        return record
    function = scorer.expansion
    record["intercept"] = function.intercept
    gaussians = {"gammas": function.gammas, "coefficients": function.coefficients}
    if isinstance(scorer, KernelScorer):
        return record | {"kind": "local", **gaussians, "reach": scorer.reach}
    if isinstance(chart := scorer.chart, Lens):
        return record | {"kind": "broad", **gaussians, "lens": describe_lens(chart)}
    ramps = {"columns": chart.columns, "low": chart.low, "high": chart.high}
    return record | {"kind": "additive", **ramps, "slopes": function.centres}


def restore_scorer(fields: Fields, points: Matrix, n_classes: int) -> Scorer:
    """Return a function of the ``points`` of one view."""
    kind = fields.choice("kind", ("graph", "local", "broad", "additive"))
    scores = fields.reals("scores", len(points), n_classes, high=_LARGEST_SCORE)
    left_out = np.empty((0, n_classes))  # Only a fit reads these, and it makes its own.
    if kind == "graph":
        return Scorer(scores, left_out)
    if kind == "local":
        reach = fields.reals("reach", len(points), low=0, high=np.inf)
        return KernelScorer(scores, left_out, _gaussians(fields, points, Lens(), n_classes), reach)
    if kind == "broad":
        lens = restore_lens(fields.record("lens"), points.shape[1])
        return AmbientScorer(scores, left_out, lens, _gaussians(fields, points, lens, n_classes))
    return AmbientScorer(scores, left_out, *_broken_lines(fields, points.shape[1], n_classes))


def _gaussians(fields: Fields, points: Matrix, lens: Lens, n_classes: int) -> Expansion:
    gammas = fields.reals("gammas", None, low=0, high=STEEPEST)
    fields.require(0 < len(gammas) <= len(points), "gammas", "belong to the first few rows")
    return Expansion(
        Kernel(RBF),
        lens(points[: len(gammas)], Team()),
        fields.reals("coefficients", n_classes, len(gammas), high=_LARGEST_SCORE),
        fields.reals("intercept", n_classes, high=_LARGEST_SCORE),
        gammas,
    )


def _broken_lines(fields: Fields, width: int, n_classes: int) -> tuple[Ramps, Expansion]:
    columns = fields.integers("columns", None, high=width - 1)
    fields.require(len(columns), "columns", "not be empty")
    low, high = (fields.reals(end, len(columns)) for end in ("low", "high"))
    # Slopes are as steep as the rows' units are small, so only the products have a limit.
    slopes = fields.reals("slopes", n_classes, len(columns), high=FINITE)
    terms = np.abs(slopes) * np.maximum(np.abs(low), np.abs(high))
    fields.require(terms.max() <= _LARGEST_SCORE, "slopes", "give scores of a sane size")
    return Ramps(columns, low, high), linear_map(slopes.T, fields.reals("intercept", n_classes))
