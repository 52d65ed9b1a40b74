"""From a simulator to a dataset."""
