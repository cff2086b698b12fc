"""From members' scores to probabilities: weights, the label model, annotators and calibration."""
