"""Between an environment's actions and the flat, evenly scaled ones that PPO learns."""

import json
import math
import re
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from vidrep.agents.policy import ActionSpec, greatest_action
from vidrep.core.errors import VidrepError
from vidrep.data.columns import ACTION
from vidrep.data.components import made_up_names

UNBOUNDED = 1e6  # bounds past this are no guide to an action's size


class ActionScaling(nn.Module):
    """With `rescale`, -1 and 1 are a Box's bounds, along the axes that have both."""

    centre: Tensor
    reach: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, space: gymnasium.Space[Any], rescale: bool) -> None:
        super().__init__()
        self.shape, self.is_box = space.shape or (), isinstance(space, spaces.Box)
        self.whole = np.issubdtype(space.dtype, np.integer) or space.dtype == bool
        self.learnt_space = space
        if isinstance(space, spaces.MultiBinary):
            self.learnt_space = spaces.MultiBinary(math.prod(self.shape))
        elif isinstance(space, spaces.MultiDiscrete):
            self.learnt_space = spaces.MultiDiscrete(space.nvec.ravel())
        elif isinstance(space, spaces.Box):
            low, high = (
                x.astype(np.float64).ravel().clip(-UNBOUNDED, UNBOUNDED)
                for x in (space.low, space.high)
            )
            scaled = rescale & (low > -UNBOUNDED) & (low < high) & (high < UNBOUNDED)
            # Half a step more gives whole numbers at the bounds as much room as the others.
            reach = np.where(scaled, (high - low + self.whole) / 2, 1)
            values = {"centre": scaled * (low + high) / 2, "reach": reach, "low": low, "high": high}
            for name, each in values.items():
                self.register_buffer(name, torch.from_numpy(each).float(), persistent=False)
            bounds = (
                np.where(scaled, sign, x).astype(np.float32) for sign, x in ((-1, low), (1, high))
            )
            self.learnt_space = spaces.Box(next(bounds), next(bounds))
        self._greatest = greatest_action(space)

    def spec(self, repeat: int) -> ActionSpec:
        size = math.prod(self.shape)
        bounds = [[0, self._greatest]] * size
        if self.is_box:
            bounds = torch.stack([self.low, self.high], dim=1).tolist()
        return ActionSpec(
            self.shape,
            bool(self.whole),
            greatest=None if self.is_box else self._greatest,
            complete=True,
            repeat=repeat,
            components=tuple(made_up_names(ACTION, size)),
            ranges=tuple((low, high) for low, high in bounds),
        )

    def forward(self, actions: Tensor) -> Tensor:
        """[N, ...] as PPO gives them, to [N, *shape]."""
        if self.is_box:
            actions = torch.minimum(
                torch.maximum(self.centre + self.reach * actions, self.low), self.high
            )
            actions = actions.round() if self.whole else actions
        return (actions.long() if self.whole else actions).reshape(-1, *self.shape)


def spell_space(space: gymnasium.Space[Any]) -> str:
    """Write an action space as Gymnasium prints it, but in full."""
    with np.printoptions(threshold=2**31, floatmode="unique"):
        return str(space)


def parse_space(text: str) -> gymnasium.Space[Any]:
    """Read that back. It is how every version of the agent format records its actions."""
    text = re.sub(r"np\.\w+\((\d+)\)", r"\1", " ".join(text.split()))
    kind, _, rest = text.partition("(")
    try:
        if kind == "Box":
            low, high, shape, dtype = re.split(r", (?![^(]*,?\), \w+$)", rest[:-1])
            sides = tuple(map(int, re.findall(r"\d+", shape)))
            read: Any = {"f": float, "b": "True".__eq__}.get(np.dtype(dtype).kind, int)
            bounds = [
                np.array(list(map(read, re.findall(r"[^][\s]+", x))), dtype) for x in (low, high)
            ]
            full = [
                np.broadcast_to(x, math.prod(sides)).reshape(sides).astype(dtype) for x in bounds
            ]
            return spaces.Box(full[0], full[1], dtype=np.dtype(dtype).type)
        if kind == "MultiDiscrete":
            return spaces.MultiDiscrete(
                json.loads(re.sub(r"(?<=[\]\d]) +(?=[\[\d])", ",", rest[:-1]))
            )
        sizes = [int(number) for number in re.findall(r"\d+", rest.partition("dtype")[0])]
        return (
            spaces.MultiBinary(sizes if "(" in rest else sizes[0])
            if kind == "MultiBinary"
            else spaces.Discrete(sizes[0])
        )
    except (ValueError, TypeError, IndexError) as error:
        raise VidrepError(
            f"The agent's actions, {text}, cannot be read. Train it again."
        ) from error
