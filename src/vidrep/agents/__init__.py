"""PPO, saved policies, and the wrappers that put an encoder on an environment."""
