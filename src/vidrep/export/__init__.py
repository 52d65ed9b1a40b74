"""Encoders as models that need no vidrep."""
