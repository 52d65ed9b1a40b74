"""What a policy is: a module without state, from a history of observations to the next actions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.core.errors import require, some_names
from vidrep.data.observations import ObservationSpec

Ranges = tuple[tuple[float, float], ...]  # each component's least and greatest value


def greatest_action(space: gymnasium.Space[Any]) -> int:
    """Return the largest choice that a discrete space offers, counted from 0."""
    if isinstance(space, spaces.MultiBinary):
        return 1
    return int(np.max(getattr(space, "nvec", getattr(space, "n", 0)))) - 1


@dataclass(frozen=True)
class ActionSpec:
    shape: tuple[int, ...]
    discrete: bool
    names: tuple[str, ...] | None = None
    """What each number stands for, where actions were given as text."""
    greatest: int | None = None
    """The largest discrete action."""
    least: int = 0
    complete: bool = False
    """Whether it could choose every action of its environment, as demonstrations need not."""
    repeat: int = 1
    """For how many of a simulator's steps each action is to be held."""
    rate: float | None = None
    """How many actions a second the recordings had."""
    components: tuple[str, ...] = ()
    """The name of each number."""
    relative: tuple[str, ...] = ()
    """Those that are the whole movement until the next action, however long that is held."""
    ranges: Ranges = ()
    """That its actions keep within."""

    def converter(self, space: gymnasium.Space[Any]) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """Return what turns a batch of these actions into those of `space`, or refuse it."""
        require(
            self.names is None,
            f"The agent's actions are names ({some_names(self.names or ())}), and the environment "
            "takes numbers. Import the numbers, or translate in a loop of your own around act().",
        )
        shape, box = space.shape or (), space if isinstance(space, spaces.Box) else None
        span = f", {self.least} to {self.greatest}" * (self.greatest is not None)
        spare = greatest_action(space) - (self.greatest or 0)
        require(
            math.prod(self.shape) == math.prod(shape)
            and (
                box is not None
                or (
                    self.discrete
                    and self.least >= 0
                    and (spare == 0 if self.complete else spare >= 0)
                )
            ),
            f"The agent gives {'discrete' if self.discrete else 'continuous'} actions of shape "
            f"{list(self.shape)}{span}, and the "
            f"environment takes {space}. Choose the environment that it was trained for.",
        )

        def convert(actions: NDArray[Any]) -> NDArray[Any]:
            if self.relative and self.repeat > 1:
                shares = np.where(np.isin(self.components, self.relative), self.repeat, 1)
                actions = actions.reshape(len(actions), -1) / shares
            actions = actions.reshape(len(actions), *shape)
            if box is not None:
                whole = np.issubdtype(box.dtype, np.integer)
                actions = np.clip(np.rint(actions) if whole else actions, box.low, box.high)
            elif isinstance(space, spaces.MultiDiscrete):  # a policy has one set of classes for all
                actions = np.minimum(actions, space.nvec - 1)
            return actions.astype(space.dtype)

        return convert


@dataclass(frozen=True)
class InputSpec:
    """What one input was like in training."""

    components: tuple[str, ...]
    ranges: Ranges


class Policy(nn.Module):
    """Subclass this for a new kind of agent. Preprocessing and action scaling belong inside."""

    observation: ObservationSpec
    actions: ActionSpec
    readings: Mapping[str, InputSpec] = {}
    """By input, as far as that is known."""
    chunk = 1
    """How many future actions it gives."""
    execute = 1
    """How many of those an agent takes before it asks again."""

    def forward(
        self,
        observation: Mapping[str, Tensor],
        generator: torch.Generator | None = None,
        ages: Tensor | None = None,
    ) -> Tensor:
        """From [N, history, ...] for each name to [N, chunk, ...], in the units of the data.

        With a `generator` the actions are sampled. `ages` [N] counts each episode's steps so far.
        """
        raise NotImplementedError
