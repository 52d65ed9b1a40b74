"""The dataset store and the window sampler."""
