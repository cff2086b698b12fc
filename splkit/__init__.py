"""Kernel classifiers for labels that are wrong, few or imbalanced."""

from splkit.svm import SVC

__version__ = "0.1.0"

__all__ = ["SVC"]
