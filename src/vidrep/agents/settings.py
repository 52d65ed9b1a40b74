"""PPO's settings, and their defaults for each kind of environment."""

from dataclasses import dataclass

from vidrep.agents.ppo_policy import Observe
from vidrep.core.errors import require
from vidrep.core.folders import Defaults
from vidrep.core.limits import check_range
from vidrep.core.settings import Names, fill
from vidrep.envs.registry import family

_ENGINE: dict[str, float] = {
    "steps": 100_000,
    "envs": 8,
    "rollout": 128,
    "batch_size": 256,
    "epochs": 4,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "entropy": 0.01,
    "episodes": 100,
}
DEFAULTS: dict[str, dict[str, float]] = {
    "gridworld": {
        "steps": 300_000,
        "envs": 128,
        "rollout": 24,
        "batch_size": 512,
        "epochs": 3,
        "gamma": 0.95,
        "gae_lambda": 0.9,
        "entropy": 0.02,
        "episodes": 2000,
    },
    "doom": _ENGINE | {"steps": 60_000},
    "atari": _ENGINE | {"episodes": 16},
    "gym": _ENGINE,
    "pusht": _ENGINE | {"episodes": 50},
    "dmc": _ENGINE | {"episodes": 16},
}


@dataclass(frozen=True, kw_only=True)
class RLSettings:
    observe: Observe = "encoder"
    """What the policy sees. `pixels` is the baseline without pretraining, and `state` is
    gridworld's true view; neither takes a run."""
    steps: int | None = None
    """Environment steps, rounded up to whole rollouts. None, here and below, means the
    environment's default."""
    noise: Names = ()
    """Noise to add, such as diamonds:count=10,size=4. Repeatable."""
    frame_stack: int = 1
    """How many of the latest frames the policy sees."""
    action_repeat: int | None = None
    """Hold each action for this many steps of a dmc: or gym: environment."""
    episodes: int | None = None
    """Episodes in the final score. Each earlier point of the curve has a quarter as many."""
    envs: int | None = None
    """Episodes played side by side."""
    rollout: int | None = None
    """Steps in each of those between updates."""
    batch_size: int | None = None
    epochs: int | None = None
    learning_rate: float = 0.001
    """At the start; it falls linearly to zero."""
    gamma: float | None = None
    gae_lambda: float | None = None
    entropy: float | None = None
    hidden: int = 128
    """Width of the two hidden layers of the policy and of the value function."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(self, 1, "steps", "frame_stack", "episodes", "envs", "epochs", "hidden")
        check_range(self, 1, "action_repeat")
        check_range(self, 2, "rollout", "batch_size")
        check_range(self, 0, "learning_rate", "gamma", "gae_lambda", "entropy", "seed")
        require(
            max(self.gamma or 0, self.gae_lambda or 0) <= 1,
            "gamma or gae_lambda is above 1. Give a number from 0 to 1.",
        )

    def resolved(self, env: str, defaults: Defaults) -> "RLSettings":
        return fill(self, defaults.setdefault(f"rl {family(env)}", DEFAULTS[family(env)]))
