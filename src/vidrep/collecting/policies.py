"""From `--policy` to the behaviour that it names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.collecting.behaviours import (
    WALKS,
    Behaviour,
    Demonstrator,
    Disturbed,
    MazeWalks,
    Mixed,
    RandomPlay,
)
from vidrep.collecting.settings import CollectSettings
from vidrep.core import folders
from vidrep.core.code_hashes import code_files_hash
from vidrep.core.errors import VidrepError, unknown_name
from vidrep.core.plugins import load_from_file
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.envs.gridworld import GridWorld
from vidrep.noise.spec import Noise

PPO_RANDOM_SHARE = 0.5
Maker = Callable[[np.random.Generator], Behaviour]


@dataclass(frozen=True)
class NamedPolicy:
    name: str
    """Identifies it, by its content if it is the user's."""
    random_share: float
    make: Maker


def is_function(policy: str | None) -> bool:
    return ".py:" in (policy or "")


def function_name(policy: str) -> str:
    file, _, attribute = policy.rpartition(":")
    return f"{Path(file).name}:{attribute}@{code_files_hash(Path(file))}"


def find_policy(task: BatchEnv, config: CollectSettings) -> NamedPolicy:
    walks = WALKS if isinstance(task, GridWorld) else {}
    name, share = config.policy or ("mixture" if walks else "random"), PPO_RANDOM_SHARE
    built_in = name == "random" or name in walks
    base: Maker
    if isinstance(task, GridWorld) and name in walks:
        base = partial(MazeWalks, task, walks[name])
    elif name == "random":
        base = partial(RandomPlay, task)
    elif is_function(name):
        file, _, attribute = name.rpartition(":")
        function = load_from_file(Path(file), attribute, "policy")
        name, share, base = function_name(name), 0, partial(Demonstrator, task, function, name)
    elif name.endswith(".py"):
        raise VidrepError(f"{name} names no function. Write {name}:NAME.")
    elif Path(name).exists():
        share = 0 if "method" in folders.read_manifest(Path(name), "agent") else share
        playing = _AgentPlay(task, Path(name), sample=bool(share))
        name, base = f"agent {playing.fingerprint}", playing.seeded
    else:
        raise unknown_name("policy", name, ["random", *walks, "an agent's folder", "FILE.py:NAME"])
    share = share if config.random_share is None else config.random_share

    def make(rng: np.random.Generator) -> Behaviour:
        behaviour = base(rng)
        if config.action_noise:
            behaviour = Disturbed(task, behaviour, config.action_noise, rng)
        return behaviour if built_in or not share else Mixed(task, behaviour, share, rng)

    return NamedPolicy(name, share, make)


class _AgentPlay:
    def __init__(self, task: BatchEnv, folder: Path, sample: bool) -> None:
        from vidrep.agents.storage import load_agent, stored_fingerprint
        from vidrep.agents.viewer import Viewer

        self._task, self._agent = task, load_agent(folder, sample=sample)
        self.fingerprint = stored_fingerprint(folder)
        task.reset(task.rows)
        try:
            self._convert = self._agent.policy.actions.converter(task.action_space)
            self._view = Viewer(task, self._agent.observation, Noise(), 0)
            self._agent.begin(task.count)
            self.act()
        except VidrepError as error:
            env = folders.read_manifest(folder, "agent").get("env")
            raise VidrepError(
                f"The policy in {folder} was trained in {env or 'other data'}. {error}"
            ) from error

    def seeded(self, rng: np.random.Generator) -> Behaviour:
        self._agent.begin(self._task.count, int(rng.integers(2**31)))
        return self

    def begin(self, rows: Rows) -> None:
        self._agent.restart(rows)

    def act(self) -> NDArray[Any]:
        return self._convert(self._agent.act_in_batch(self._view(self._task.rows)))
