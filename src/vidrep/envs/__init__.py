"""Simulators, each stepping a batch of episodes at once."""
