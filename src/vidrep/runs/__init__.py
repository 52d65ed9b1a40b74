"""Run folders: weights, checkpoints and metrics."""
