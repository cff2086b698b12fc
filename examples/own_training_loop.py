"""Self-paced weights in a training loop of your own: fit a line past wildly wrong targets."""

import numpy as np

from splkit.self_paced import AdaptiveMixtureWeighting

random = np.random.default_rng(0)
X, truth = random.normal(size=(1000, 10)), random.normal(size=10)
y = X @ truth + random.normal(scale=0.3, size=len(X))
y[:200] = random.normal(scale=10, size=200)  # A fifth of the targets are junk.


def train(regularizer=None):
    coefficients, weights = np.zeros(X.shape[1]), np.ones(len(X))
    for share in np.linspace(0.5, 0.8, 100):  # Admit more rows as the model matures.
        errors = X @ coefficients - y
        if regularizer is not None:
            losses = errors**2
            weights = regularizer.weights(losses, age=np.quantile(losses, share))
        coefficients -= 0.5 * X.T @ (weights * errors) / weights.sum()
    return coefficients


print("Distance from the true coefficients")
for name, regularizer in (("equal weights", None), ("self-paced", AdaptiveMixtureWeighting(3))):
    print(f"  {name:13} {np.linalg.norm(train(regularizer) - truth):.3f}")
