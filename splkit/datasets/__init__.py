"""Read the data sets of the KEEL repository, and add label noise for experiments."""

from splkit.datasets.keel import Fold, KeelData, read_keel, read_keel_folds
from splkit.datasets.noise import flip_labels

__all__ = ["Fold", "KeelData", "flip_labels", "read_keel", "read_keel_folds"]
