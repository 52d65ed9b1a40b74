"""From a name such as `doom:basic` to an environment."""

from vidrep.core.errors import unknown_name
from vidrep.envs.atari import Atari
from vidrep.envs.atari_labels import annotations
from vidrep.envs.batch import BatchEnv
from vidrep.envs.distracted import Distracted
from vidrep.envs.gridworld import GridWorld
from vidrep.noise.spec import Noise

NAMES = ("gridworld", "atari:GAME", "doom:basic", "doom:defend_the_center", "gym:ID")


def family(name: str) -> str:
    """Return `gridworld`, `atari`, `doom` or `gym`."""
    if name.startswith("atari:"):
        annotations(name.removeprefix("atari:"))
    elif name not in NAMES and not name.startswith("gym:"):
        raise unknown_name("environment", name, NAMES)
    return name.partition(":")[0]


def make_batch_env(name: str, count: int, noise: Noise) -> BatchEnv:
    """Make the environment with any diamonds. Per-sample noise is for the caller to add."""
    task = _task(name, count)
    try:
        return Distracted(task, noise.diamonds, noise.reward) if noise.diamonds else task
    except BaseException:
        task.close()
        raise


def _task(name: str, count: int) -> BatchEnv:
    kind, variant = family(name), name.partition(":")[2]
    if kind == "atari":
        return Atari(variant, count)
    if kind == "doom":
        from vidrep.envs.doom import Doom

        return Doom(variant, count)
    if kind == "gym":
        from vidrep.envs.from_gym import GymBatch

        return GymBatch(variant, count)
    return GridWorld(count)
