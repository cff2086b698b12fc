"""Every learner fits and predicts from an installed wheel, with no SciPy or scikit-learn."""

import importlib.util

import numpy as np

import splkit.compiling

assert "site-packages" in splkit.__file__, splkit.__file__
assert not any(importlib.util.find_spec(name) for name in ("scipy", "sklearn"))

splkit.compiling.precompile()
y = np.arange(600) % 3
X = np.random.default_rng(0).normal(size=(600, 3)) + 6 * np.eye(3)[y]
few = np.where(np.arange(600) < 15, y, -1)
for model, labels in (
    (splkit.SVC(), y),
    (splkit.SPLClassifier(), y),
    (splkit.ESPLClassifier(), y),
    (splkit.LapRLSClassifier(), few),
    (splkit.MKDPDClassifier(), few),
):
    accuracy = np.mean(model.fit(X, labels).predict(X) == y)
    print(f"{model} without SciPy: accuracy {accuracy:.3f}")
    assert accuracy > 0.98
