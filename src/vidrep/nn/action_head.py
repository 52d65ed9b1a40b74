"""Predict actions as classes. A continuous one is a distribution over evenly spaced levels.

The action taken is the distribution's mean. That is also what a squared error aims at, but a
cross-entropy trains better (Farebrother et al., 2024), and serves every kind of action.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vidrep.core.errors import require
from vidrep.data.columns import Column
from vidrep.nn.heads import mlp

LEVELS = 21
MOST_CLASSES = 4096
HIDDEN = 256


@dataclass(frozen=True)
class ActionLevels:
    shape: tuple[int, ...]
    discrete: bool
    levels: tuple[tuple[float, ...], ...]
    """For each component, the values that it can take, ascending. All have equally many."""
    names: tuple[str, ...] | None = None

    @staticmethod
    def of(column: Column) -> "ActionLevels":
        values, kind = column.values[column.known].reshape(column.known.sum(), -1), column.type
        if kind.discrete:
            levels = np.tile(np.unique(values), (values.shape[1], 1))
            require(
                levels.shape[1] <= MOST_CLASSES,
                f"There are {levels.shape[1]:,} different actions, and the limit is "
                f"{MOST_CLASSES:,}. If they are quantities, import with --continuous action.",
            )
        else:  # a stray value must not spread the levels out
            low, high = np.quantile(values, [0.0005, 0.9995], axis=0)
            rare = low == high  # unless it is all that a trigger ever does
            low = np.where(rare, values.min(axis=0), low)
            high = np.where(rare, values.max(axis=0), high)
            levels = np.linspace(low, high, LEVELS, axis=1)
        return ActionLevels(
            kind.shape, kind.discrete, tuple(map(tuple, levels.tolist())), kind.names
        )


class ActionHead(nn.Module):
    """Features [N, D] to logits [N, chunk, components, levels]."""

    levels: Tensor

    def __init__(self, features: int, actions: ActionLevels, chunk: int) -> None:
        super().__init__()
        self.actions, self.chunk = actions, chunk
        dtype = torch.int64 if actions.discrete else torch.float32
        self.register_buffer(
            "levels", torch.from_numpy(np.array(actions.levels)).to(dtype), persistent=False
        )
        self.layers = mlp(features, HIDDEN, chunk * math.prod(self.levels.shape), depth=2)

    def fit(self, actions: Tensor) -> None:
        """Take whatever is not learnt by gradients from a sample."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.unflatten(self.layers(features), 1, (self.chunk, *self.levels.shape)).float()

    def loss(self, logits: Tensor, actions: Tensor) -> Tensor:
        """A continuous action is shared between the two levels around it."""
        actions = actions.reshape(*logits.shape[:3], 1)
        if self.actions.discrete:
            return cross_entropy(
                logits.flatten(0, 2), (actions >= self.levels).sum(dim=3).flatten().clamp(min=1) - 1
            )
        low, high = self.levels[:, :1], self.levels[:, -1:]
        spacing = (high - low).clamp(min=1e-12) / (self.levels.shape[1] - 1)
        shares = (1 - (actions.clamp(low, high) - self.levels).abs() / spacing).clamp(min=0)
        shares = shares / shares.sum(dim=3, keepdim=True)
        return -(shares * logits.log_softmax(dim=3)).sum(dim=3).mean()

    def decode(self, logits: Tensor, chosen: Tensor | None = None) -> Tensor:
        """Return actions [N, chunk, *shape]: the `chosen` levels, or else the best guess."""
        if chosen is None and not self.actions.discrete:
            actions = (logits.softmax(dim=3) * self.levels).sum(dim=3)
        else:
            chosen = logits.argmax(dim=3) if chosen is None else chosen
            actions = self.levels.expand(logits.shape).gather(3, chosen[..., None])
        return actions.reshape(-1, self.chunk, *self.actions.shape)

    def sample(self, logits: Tensor, generator: torch.Generator) -> Tensor:
        return self.decode(logits, choose(logits, generator))


def choose(logits: Tensor, generator: torch.Generator | None) -> Tensor:
    """Return the likeliest class along the last axis, or a sample."""
    if generator is not None:
        noise = torch.empty(logits.shape).exponential_(generator=generator)
        logits = logits - noise.log().to(logits.device)
    return logits.argmax(dim=-1)
