"""Distractors and pixel noise."""
