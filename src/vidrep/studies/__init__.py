"""Grids of experiments, as stages that are each done once."""
