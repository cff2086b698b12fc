"""Ordinary use of every kind, for a process that should have nothing left to compile."""

import pickle

import numpy as np
import scipy.sparse as sp

from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier, SPLClassifier, geometry
from tests.estimator.estimators import labels_for, outputs
from tests.strategies import blobs


def read_only_copy(model):
    """Return a model as joblib delivers it to a worker, or loads it with ``mmap_mode="r"``."""
    buffers = []
    header = pickle.dumps(model, 5, buffer_callback=buffers.append)
    return pickle.loads(header, buffers=[bytes(buffer.raw()) for buffer in buffers])


def use(model, X, y):
    model.fit(X, labels_for(type(model), y))
    for each in (model, read_only_copy(model)):
        outputs(each, X)
        outputs(each, X[:1])


def use_everything():
    for n_rows, n_columns, n_classes in ((40, 3, 2), (1200, 40, 3)):
        X, y = blobs(n_rows, n_columns, n_classes, separation=4)
        for model in (
            *(SVC(kernel=kernel) for kernel in ("linear", "poly", "sigmoid")),
            SVC(probability=True, warm_start=True, tol=1e-6).fit(X, y),
            SPLClassifier(),
            ESPLClassifier(),
            ESPLClassifier.paper(n_stages=1),
            LapRLSClassifier(metric="cosine"),
            MKDPDClassifier("semilearn"),
            MKDPDClassifier("relearn", solver="sparse"),
            MKDPDClassifier.paper(out_of_sample="semilearn", solver="sparse"),
        ):
            use(model, X, y)
        for rows in (np.asfortranarray(X, np.float32), X > 1, X + 1e9, np.round(X[:, :2])):
            use(SVC(), rows, y)
            use(MKDPDClassifier(), rows, y)
            geometry.gram_matrix(rows, sigma=geometry.kernel_widths(geometry.knn_density(rows)))
            geometry.nearest_neighbors(rows, queries=rows[::2])
        wide = sp.hstack([sp.csr_matrix(X), sp.eye(n_rows, 1000)], "csr")
        for model in (SVC(), SVC(kernel="linear"), ESPLClassifier(n_stages=1)):
            use(model, wide, y)
        use(SVC(kernel="precomputed"), gram := geometry.gram_matrix(X, sigma=5), y)
        MKDPDClassifier().fit(X, labels_for(MKDPDClassifier, y), graph=gram > np.median(gram))
