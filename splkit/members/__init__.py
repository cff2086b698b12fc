"""The models that an ensemble averages. ``base`` states what each must do."""
