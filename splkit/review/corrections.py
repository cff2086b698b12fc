"""Learn from the checked rows where the label model is wrong, and mend it on the others.

Real errors are systematic: a rule misfires on a kind of row, or a person mixes up two classes. So a
logistic regression learns to shift the belief's log-odds, from a row's features, its label and the
doubt about that label. One answer can shift them only so far, which keeps a slip from spreading.
"""

import numpy as np

from splkit._estimator.numerics import minimise, softmax
from splkit._typing import Indexes, Mask, Matrix, Reals, Vector

# The prior deviation of the shift in log-odds that each kind of input can cause.
_FEATURES, _LABEL, _DOUBT = 2.0, 1.0, 1.0
_SHARED_DOUBT = 2.0  # The same, for the part of the slope on the doubt that all classes share.
_SURPRISE = 0.02  # The share of the answers that are assumed to be unrelated to the belief.
_LEAST_KEPT = 0.05  # Every class keeps at least this share of its probability.
_SCALES, _FOLDS = (0.4, 1.0, 2.5, 6.0), 3
_STEP_COST = 1.0  # The held-out log-likelihood that the next larger scale must gain.
_CAUTION = 1.5  # Before any check.


def corrected(
    belief: Matrix, lead: Indexes, known: Indexes, groups: Indexes, features: Reals, rows: Indexes
) -> Matrix:
    """Return ``belief`` as the ``known`` classes mend it. A known row's own answer is held out.

    ``belief``, ``lead``, ``known`` and ``groups`` have an entry for each of ``rows``, which are
    places in ``features``. ``lead`` is a row's label, and ``known`` its true class or -1.
    """
    if not len(checked := np.flatnonzero(known >= 0)):
        return belief
    classes, width = np.arange(belief.shape[1]), features.shape[1]
    labels, loose = lead[:, None] == classes, (1 - _SURPRISE) * belief + _SURPRISE / len(classes)
    clues = np.hstack([_LABEL * labels, _DOUBT * (belief - labels)], dtype=np.float32)
    design = np.hstack([_FEATURES * features[rows[checked]], clues[checked]])
    logits, truth = np.log(loose), known[checked, None] == classes

    folds = np.unique(groups[checked], return_inverse=True)[1] % _FOLDS
    # A person may report only the errors that they saw, which would make every label look wrong.
    # So the shifts may grow only as far as some labels are also confirmed.
    largest = _SCALES[0] * (1 + np.sum(known == lead)) ** 2
    scales = np.unique(np.minimum(_SCALES, largest))
    scale, held_out = _best_scale(design, logits[checked], truth, folds, scales)
    slopes = scale * _logistic(scale * design, logits[checked], truth)
    shifts = (features @ (_FEATURES * slopes[:width]))[rows] + clues @ slopes[width:]
    shifts[checked] = held_out
    mended = np.maximum(belief + softmax(logits + shifts) - loose, _LEAST_KEPT * belief)
    return mended / mended.sum(axis=1, keepdims=True)


def caution(belief: Matrix, lead: Indexes, known: Indexes) -> float:
    """Return the share by which another class must be likelier than a label, to replace it.

    Checks go to the worst labels, so they leave the doubts near one half untested. Those rest on
    the label model's assumptions, and are too high where classes only overlap. So the caution
    follows the number of labels that checks confirmed, over the number that ``belief`` expected.
    """
    checked = np.flatnonzero(known >= 0)
    confirmed, expected = np.sum(known == lead), belief[checked, lead[checked]].sum()
    return _CAUTION * float((confirmed + 1) / (expected + 1))


def _best_scale(
    design: Reals, offsets: Matrix, truth: Mask, folds: Indexes, scales: Vector
) -> tuple[float, Matrix]:
    """Let the shifts grow while that clearly helps on held-out answers. Return those shifts too."""
    best, least = (0.0, np.zeros(truth.shape)), np.inf
    for step, scale in enumerate(scales.tolist()):
        shifts, scaled = np.empty(truth.shape), scale * design
        for held in (folds == fold for fold in range(folds.max() + 1)):
            shifts[held] = scaled[held] @ _logistic(scaled[~held], offsets[~held], truth[~held])
        loss = _STEP_COST * step - np.log(softmax(offsets + shifts)[truth]).sum()
        if loss >= least:
            break
        best, least = (scale, shifts), loss
    return best


def _logistic(design: Reals, offsets: Matrix, truth: Mask) -> Reals:
    """Fit the slopes of ``softmax(offsets + design @ slopes)``, under a normal prior.

    The design's last columns hold the doubt, one for each class. Their slopes have a common part,
    so that checks in one class also show whether the others are doubted too much or too little.
    """
    width, k = design.shape[1], truth.shape[1]
    common = _SHARED_DOUBT * np.eye(width, k, k - width).ravel()

    def slopes(point: Vector) -> Reals:
        return (point[1:] + point[0] * common).reshape(width, k).astype(design.dtype)

    def objective(point: Vector) -> tuple[float, Vector]:
        proba = softmax(offsets + design @ slopes(point))
        gradient = (design.T @ (proba - truth).astype(design.dtype)).ravel()
        loss = float(point @ point / 2 - np.log(proba[truth]).sum())
        return loss, point + np.append(common @ gradient, gradient)

    return slopes(minimise(objective, np.zeros(1 + width * k)))
