"""The agent interface, the policies behind it, PPO, and wrappers for one's own environment."""
