"""Benchmarks, one module per topic. Run one with ``python -m bench.svm --help``."""
