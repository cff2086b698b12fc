"""What every estimator shares: the base class, and the checks at the public door."""
