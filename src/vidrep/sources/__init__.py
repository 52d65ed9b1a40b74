"""Ways to get episodes into a dataset."""
