"""Learn state representations from video for reinforcement learning."""

__version__ = "0.1.0"
