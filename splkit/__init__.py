"""Kernel classifiers for labels that are wrong, few or imbalanced."""

from splkit import datasets, evaluation, exceptions
from splkit.self_paced import ESPLClassifier, SPLClassifier, find_label_issues
from splkit.svm import SVC

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "ESPLClassifier",
    "SPLClassifier",
    "datasets",
    "evaluation",
    "exceptions",
    "find_label_issues",
]
