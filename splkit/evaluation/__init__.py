"""Scores for imbalanced classes, and the comparison of classifiers over many data sets."""

from splkit.evaluation.comparison import Comparison, compare
from splkit.evaluation.metrics import accuracy, f_measure, g_mean, macro_f1
from splkit.evaluation.ranking import Friedman, critical_difference, friedman, ranks

__all__ = [
    "Comparison",
    "Friedman",
    "accuracy",
    "compare",
    "critical_difference",
    "f_measure",
    "friedman",
    "g_mean",
    "macro_f1",
    "ranks",
]
