"""From a name such as `doom:basic` to an environment."""

from vidrep.core.errors import require, unknown_name
from vidrep.envs.atari import Atari
from vidrep.envs.atari_labels import annotations
from vidrep.envs.batch import BatchEnv
from vidrep.envs.distracted import Distracted
from vidrep.envs.dmc import Dmc
from vidrep.envs.gridworld import GridWorld
from vidrep.envs.pusht import PushT
from vidrep.noise.spec import Noise

NAMES = (
    "gridworld",
    "atari:GAME",
    "doom:basic",
    "doom:defend_the_center",
    "dmc:DOMAIN-TASK",
    "pusht",
    "gym:ID",
)


REPEATING = ("dmc", "gym")  # the families that hold an action for several steps by themselves


def family(name: str) -> str:
    """Return `gridworld`, `atari`, `doom`, `dmc`, `pusht` or `gym`."""
    if name.startswith("atari:"):
        annotations(name.removeprefix("atari:"))
    elif name not in NAMES and not name.startswith(("gym:", "dmc:")):
        raise unknown_name("environment", name, NAMES)
    return name.partition(":")[0]


def steps_to_hold(name: str, repeat: int) -> int:
    """Return for how many steps the caller must hold an action, where the simulator cannot."""
    return 1 if family(name) in REPEATING else repeat


def make_batch_env(
    name: str,
    count: int,
    noise: Noise,
    size: tuple[int, int] | None = None,
    repeat: int = 1,
    rewards: bool = True,
) -> BatchEnv:
    """Make the environment with its distractors. Per-sample noise is for the caller to add.

    A simulator that can draw at any size uses `size`, a width and a height. Each action is held for
    `repeat` steps. Without `rewards`, those of a user's environment are not looked at.
    """
    kind = family(name)
    require(
        kind == "dmc" or not noise.in_scene(),
        f"The noise {' and '.join(noise.in_scene())} is for dmc: environments. Use diamonds here.",
    )
    require(
        repeat == 1 or kind in REPEATING,
        f"{name} cannot repeat actions; dmc: and gym: environments can. Leave out --action-repeat.",
    )
    task = _task(name, count, noise, size, repeat)
    task.reads_rewards = rewards
    try:
        return Distracted(task, noise.diamonds, noise.reward) if noise.diamonds else task
    except BaseException:
        task.close()
        raise


def _task(
    name: str, count: int, noise: Noise, size: tuple[int, int] | None, repeat: int
) -> BatchEnv:
    kind, variant = family(name), name.partition(":")[2]
    if kind == "atari":
        return Atari(variant, count)
    if kind == "doom":
        from vidrep.envs.doom import Doom

        return Doom(variant, count)
    if kind == "pusht":
        return PushT(count)
    if kind == "gym":
        from vidrep.envs.from_gym import GymBatch

        return GymBatch(variant, count, repeat)
    return Dmc(variant, count, noise, size, repeat) if kind == "dmc" else GridWorld(count)
