"""Kernels, nearest neighbours, and the densities and widths that follow from them."""

from splkit.geometry.functions import gram_matrix, kernel_widths, knn_density, nearest_neighbors

__all__ = ["gram_matrix", "kernel_widths", "knn_density", "nearest_neighbors"]
