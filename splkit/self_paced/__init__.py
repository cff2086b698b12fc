"""Self-paced learning: train on the easy rows first, so that wrong labels do little harm."""

from splkit.self_paced.espl import ESPLClassifier
from splkit.self_paced.issues import find_label_issues
from splkit.self_paced.pace import Stage
from splkit.self_paced.regularizers import (
    AdaptiveMixtureWeighting,
    HardWeighting,
    LinearWeighting,
    LogarithmicWeighting,
    MixtureWeighting,
    Regularizer,
)
from splkit.self_paced.spl import SPLClassifier

__all__ = [
    "AdaptiveMixtureWeighting",
    "ESPLClassifier",
    "HardWeighting",
    "LinearWeighting",
    "LogarithmicWeighting",
    "MixtureWeighting",
    "Regularizer",
    "SPLClassifier",
    "Stage",
    "find_label_issues",
]
