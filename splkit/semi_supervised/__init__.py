"""Classifiers that learn from a few labels and many unlabelled rows."""

from splkit.semi_supervised.laprls import LapRLSClassifier
from splkit.semi_supervised.mkdpd import MKDPDClassifier

__all__ = ["LapRLSClassifier", "MKDPDClassifier"]
