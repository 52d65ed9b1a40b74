"""The interface that collection and PPO use for every simulator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import Label
from vidrep.data.geometry import Shape

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Step:
    """The outcome of one action in each episode: arrays of [count]."""

    rewards: NDArray[np.float64]
    """The task's own reward, on which agents are scored."""
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    """Never set together with `terminated`."""
    success: NDArray[np.bool_] | None = None
    """Read at an episode's end, for tasks that define it."""
    reward_noise: NDArray[np.float64] | float = 0.0
    """Added to the reward that agents train on."""

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated


class BatchEnv(ABC):
    """`count` episodes side by side. Nothing resets by itself, so every step is a transition."""

    count: int
    frame_shape: Shape
    action_space: gymnasium.Space[Any]
    labels: Mapping[str, Label] = {}
    shows_terminal_frame = True
    reads_rewards = True
    rate: float | None = None
    """Steps a second, where time has a meaning."""

    @property
    def rows(self) -> Rows:
        return np.arange(self.count)

    def seed(self, seed: int) -> None:
        """Make all that follows the next reset of every row depend on `seed` alone."""
        self._rng = np.random.default_rng(seed)

    @abstractmethod
    def reset(self, rows: Rows) -> None:
        """Begin new episodes in `rows`."""

    @abstractmethod
    def step(self, actions: NDArray[Any]) -> Step:
        """Act in every episode. Those that end must be reset before the next step."""

    @abstractmethod
    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        """Return a new array [len(rows), H, W, C]."""

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        """Return what else the simulator shows, by name: pictures as uint8, and vectors."""
        return {}

    def own_observation(self, row: int) -> object:
        """Return what the simulator itself gives a policy."""
        return self.frames(np.array([row]))[0]

    def testing(self, on: bool) -> None:  # noqa: B027
        """From the next reset, use the distractors that are held out for scoring, or stop."""

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return {}

    def close(self) -> None:  # noqa: B027
        """Release any processes and files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
