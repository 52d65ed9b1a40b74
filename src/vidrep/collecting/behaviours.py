"""Who acts while a dataset is collected. No behaviour sees the diamonds."""

import copy
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.envs.atari import Atari
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.envs.gridworld import GridWorld

DEVIATION = 0.3  # the chance of a random action on a path with deviations
RANDOM, OPTIMAL, DEVIATING, WANDERING = range(4)
WALKS = {
    "mixture": (RANDOM, OPTIMAL, DEVIATING, WANDERING),
    "optimal": (OPTIMAL,),
}


class Behaviour(Protocol):
    def begin(self, rows: Rows) -> None:
        """Note that new episodes have begun in `rows`."""

    def act(self) -> NDArray[Any]:
        """Return an action for every episode."""


class RandomPlay:
    def __init__(self, task: BatchEnv, rng: np.random.Generator) -> None:
        self._space, self._count = copy.deepcopy(task.action_space), task.count
        if isinstance(task, Atari):  # AtariARI's policy never does nothing
            self._space = Discrete(int(task.action_space.n) - 1, start=1)  # type: ignore[attr-defined]
        self._space.seed(int(rng.integers(2**31)))

    def begin(self, rows: Rows) -> None:
        pass

    def act(self) -> NDArray[Any]:
        return np.array([self._space.sample() for _ in range(self._count)])


class Mixed:
    """Each episode is played at random with chance `share`, and otherwise by `other`."""

    def __init__(
        self, task: BatchEnv, other: Behaviour, share: float, rng: np.random.Generator
    ) -> None:
        self._other, self._share, self._rng = other, share, rng
        self._random, self._at_random = RandomPlay(task, rng), np.zeros(task.count, bool)

    def begin(self, rows: Rows) -> None:
        self._at_random[rows] = self._rng.random(len(rows)) < self._share
        self._other.begin(rows)

    def act(self) -> NDArray[Any]:
        actions = self._other.act()
        actions[self._at_random] = self._random.act()[self._at_random]
        return actions


class Disturbed:
    """Adds Gaussian noise to continuous actions, or makes some discrete ones random."""

    def __init__(
        self, task: BatchEnv, other: Behaviour, noise: float, rng: np.random.Generator
    ) -> None:
        self._other, self._noise, self._rng = other, noise, rng
        self._space, self._random = task.action_space, RandomPlay(task, rng)

    def begin(self, rows: Rows) -> None:
        self._other.begin(rows)

    def act(self) -> NDArray[Any]:
        actions, space = self._other.act(), self._space
        if isinstance(space, Box) and actions.dtype.kind == "f":
            reach = np.where(
                space.bounded_below & space.bounded_above, space.high / 2 - space.low / 2, 1
            )
            noisy = self._rng.normal(actions, self._noise * reach)
            return np.clip(noisy, space.low, space.high).astype(space.dtype)
        strays = self._rng.random(len(actions)) < self._noise
        actions[strays] = self._random.act()[strays]
        return actions


class Demonstrator:
    """A user's function of the simulator's observation. Any `reset` of it starts an episode."""

    def __init__(self, task: BatchEnv, function: Any, name: str, _: np.random.Generator) -> None:
        require(callable(function), f"{name} is not a function. Name one that returns an action.")
        self._task, self._function, self._name = task, function, name

    def begin(self, rows: Rows) -> None:
        getattr(self._function, "reset", lambda: None)()

    def act(self) -> NDArray[Any]:
        space, observation = self._task.action_space, self._task.own_observation(0)
        try:
            given = self._function(observation)
        except Exception as error:
            raise VidrepError(f"{self._name} failed: {error!r}. Correct it.") from error
        with suppress(TypeError, ValueError, RuntimeError):
            numbers = np.asarray(given, np.float64).reshape(space.shape or ())
            numbers = np.clip(numbers, space.low, space.high) if isinstance(space, Box) else numbers
            if np.isfinite(numbers).all():
                action = numbers.astype(space.dtype)
                if (action.dtype.kind == "f" or (action == numbers).all()) and space.contains(
                    action
                ):
                    return np.asarray(action[None])
        raise VidrepError(f"{self._name} returned {given!r}. Make it return an action of {space}.")


class MazeWalks:
    """The video paper's GridWorld data (appendix D.1): each episode is one of `kinds` of walk."""

    def __init__(self, world: GridWorld, kinds: tuple[int, ...], rng: np.random.Generator) -> None:
        self._world, self._choices, self._rng = world, kinds, rng
        self._kinds, self._goals = np.zeros((2, world.count), np.int64)

    def begin(self, rows: Rows) -> None:
        self._kinds[rows] = self._rng.choice(self._choices, len(rows))
        self._goals[rows] = self._world.keys[rows]
        self._new_goals(rows[self._kinds[rows] == WANDERING])

    def act(self) -> NDArray[Any]:
        world, rng = self._world, self._rng
        self._new_goals(np.flatnonzero(world.poses // 4 == self._goals))
        remaining = world.maze.distances[world.maze.moves[world.poses], self._goals[:, None]]
        best = (remaining + rng.random(remaining.shape)).argmin(axis=1)  # ties at random
        strays = (self._kinds == DEVIATING) & (rng.random(world.count) < DEVIATION)
        return np.where(strays | (self._kinds == RANDOM), rng.integers(3, size=world.count), best)

    def _new_goals(self, rows: Rows) -> None:
        self._goals[rows] = self._rng.integers(self._world.maze.distances.shape[1], size=len(rows))
