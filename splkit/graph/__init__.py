"""Nearest-neighbour graphs, their Laplacians, and sparse solvers for those."""
