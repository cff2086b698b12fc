"""What every estimator shares: the base class, and the validation of input."""
