"""Draw whole chunks of continuous actions by flow matching (Lipman et al., 2023).

People do one task in several ways, and the mean of two good ways is often a bad one. This head
learns a velocity field that carries noise to demonstrated chunks, so each chunk follows one way.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.core.ranks import normal_rows
from vidrep.nn.action_head import ActionHead, ActionLevels

WIDTH, BLOCKS = 256, 3
DRAWS = 2  # of noise for each observation
STEPS = 6  # of Euler's method
FREQUENCIES = 8
DIRECTIONS = 32  # the field's strongest, along which a chunk that is wider than it is sampled


class FlowHead(ActionHead):
    """Features [N, D] to actions.

    The flow gives what `base` leaves. That is the mean chunk, and in agents of format 2 also a
    linear map of the last `readings` features.
    """

    base: Tensor
    scale: Tensor

    def __init__(self, features: int, actions: ActionLevels, chunk: int, readings: int) -> None:
        super().__init__(features, actions, chunk)
        self.size, self._readings = chunk * len(self.levels), readings
        self.register_buffer("base", torch.zeros(readings + 1, self.size))
        self.register_buffer("scale", torch.ones(self.size))
        self.layers = nn.Sequential(nn.Linear(features, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.enter = nn.Linear(self.size + FREQUENCIES, WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH)
            )
            for _ in range(BLOCKS)
        )
        self.leave = nn.Linear(WIDTH, self.size)

    def fit(self, actions: Tensor) -> None:
        values = actions.flatten(1).double()
        self.base[-1] = values.mean(dim=0)
        self.scale.copy_(values.std(dim=0, correction=0) + 1e-9)

    def forward(self, features: Tensor) -> Tensor:
        """Return the field's condition and then the linear map's chunk: [N, WIDTH + size]."""
        # Not a matrix product, which mixed precision would round.
        base = (self._affine(features)[:, :, None] * self.base).sum(dim=1)
        return torch.cat([self.layers(features).float(), base], dim=1)

    def loss(self, logits: Tensor, actions: Tensor) -> Tensor:
        condition, base = logits[:, None].split([WIDTH, self.size], dim=2)
        wanted = (actions.reshape(base.shape) - base.detach()) / self.scale
        noise, time = normal_rows(logits, DRAWS, self.size + 1).split([self.size, 1], dim=2)
        time = torch.special.ndtr(time)  # uniform from 0 to 1
        velocity = self._velocity(noise + time * (wanted - noise), time, condition)
        return mse_loss(velocity, wanted - noise)

    def decode(self, logits: Tensor, chosen: Tensor | None = None) -> Tensor:
        """Follow the field from the noise `chosen` [N, size], or else from the noise's mean."""
        condition, base = logits.split([WIDTH, self.size], dim=1)
        point = torch.zeros_like(base) if chosen is None else chosen
        for step in range(STEPS):
            time = torch.full_like(base[:, :1], step / STEPS)
            point = point + self._velocity(point, time, condition) / STEPS
        actions: Tensor = (base + point * self.scale).unflatten(1, (self.chunk, -1))
        actions = actions.maximum(self.levels[:, 0]).minimum(self.levels[:, -1])
        return actions.reshape(-1, self.chunk, *self.actions.shape)

    def sample(self, logits: Tensor, generator: torch.Generator) -> Tensor:
        noise = torch.randn(len(logits), self.size, generator=generator)
        if self.size > WIDTH:  # noise along which the field cannot move would stay in the actions
            reach = torch.linalg.svd(self.leave.weight.detach().cpu(), False)[0][:, :DIRECTIONS]
            noise = noise @ reach @ reach.T
        return self.decode(logits, noise.to(logits.device))

    def _affine(self, features: Tensor) -> Tensor:
        readings = features[:, features.shape[1] - self._readings :].float()
        return torch.cat([readings, torch.ones_like(features[:, :1])], dim=1)

    def _velocity(self, point: Tensor, time: Tensor, condition: Tensor) -> Tensor:
        waves = torch.cat([(math.pi * (n + 1) * time).cos() for n in range(FREQUENCIES)], dim=-1)
        hidden = self.enter(torch.cat([point, waves], dim=-1))
        for block in self.blocks:
            hidden = hidden + block(hidden + condition.to(hidden.dtype))
        velocity: Tensor = self.leave(hidden)
        return velocity.float()
