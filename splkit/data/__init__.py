"""From a user's rows to the numbers that members learn from."""
