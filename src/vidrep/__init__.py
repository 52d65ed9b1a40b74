"""Learn encoders and policies from video, for reinforcement learning."""

import gymnasium
import lazy_loader

__version__ = "0.1.0"

# The names in `__init__.pyi` load on first use, so that importing vidrep does not import PyTorch.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("objectives", "testing", "theory")]

gymnasium.register(
    "vidrep/GridWorld-v0", "vidrep.envs.to_gym:SingleEnv", kwargs={"name": "gridworld"}
)
