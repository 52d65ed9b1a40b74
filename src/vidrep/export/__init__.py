"""Encoders and agents as models that need no vidrep."""
