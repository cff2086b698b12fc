"""From fitted members to probabilities: their weights, and calibration."""
