"""PPO's settings, and their defaults for each kind of environment."""

from dataclasses import dataclass

from vidrep.agents.ppo_policy import Observe
from vidrep.core.folders import Defaults
from vidrep.core.limits import Amount, Count, Several, Share, Whole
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


# For an agent that has been taught: many small updates, and no push towards randomness.
REFINING: dict[str, float] = {
    "steps": 50_000,
    "batch_size": 128,
    "epochs": 6,
    "entropy": 0,
    "learning_rate": 0.0003,
}
MOST_REFINING_ENVS = 64


@dataclass(frozen=True, kw_only=True)
class RLSettings:
    observe: Observe = "encoder"
    """What the policy sees. `pixels` is the baseline without pretraining, and `state` is
    gridworld's true view; neither takes a run."""
    steps: Count | None = None
    """Environment steps, rounded up to whole rollouts. None, here and below, means the
    environment's default."""
    noise: Names = ()
    """Noise to add, such as diamonds:count=10,size=4. Repeatable."""
    frame_stack: Count = 1
    """How many of the latest frames the policy sees."""
    action_repeat: Count | None = None
    """Hold each action for this many steps of a dmc: or gym: environment."""
    episodes: Count | None = None
    """Episodes in the final score. Each earlier point of the curve has a quarter as many."""
    envs: Count | None = None
    """Episodes played side by side."""
    rollout: Several | None = None
    """Steps in each of those between updates."""
    batch_size: Several | None = None
    epochs: Count | None = None
    learning_rate: Amount | None = None
    """At the start; it falls linearly to zero. By default 0.001, or 0.0003 from an agent."""
    gamma: Share | None = None
    gae_lambda: Share | None = None
    entropy: Amount | None = None
    hidden: Count = 128
    """Width of the two hidden layers of the policy and of the value function."""
    seed: Whole = 0

    def resolved(self, env: str, defaults: Defaults, taught: bool = False) -> "RLSettings":
        usual = {"learning_rate": 0.001} | defaults.setdefault(
            f"rl {family(env)}", DEFAULTS[family(env)]
        )
        if taught:
            envs = min(usual["envs"], MOST_REFINING_ENVS)
            usual |= defaults.setdefault("rl taught", REFINING | {"envs": envs})
        return fill(self, usual)
