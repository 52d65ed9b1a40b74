"""From a user's recordings to a dataset."""
