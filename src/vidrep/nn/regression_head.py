"""Regress continuous actions. A force is a smooth function of motion, as a choice is not."""

import torch
from torch import Tensor, nn

from vidrep.nn.action_head import HIDDEN, ActionHead, ActionLevels

DROPOUT = 0.1


class RegressionHead(ActionHead):
    """Features [N, D] to standardised actions [N, chunk, components].

    Where an action is at its limit, any prediction past the limit is right. Otherwise a controller
    that often saturates would be copied with too little force.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, actions: ActionLevels, chunk: int) -> None:
        super().__init__(features, actions, chunk)
        self.layers = nn.Sequential(
            *(nn.Linear(features, HIDDEN), nn.SiLU(), nn.Dropout(DROPOUT)),
            *(nn.Linear(HIDDEN, HIDDEN), nn.SiLU()),
            nn.Linear(HIDDEN, chunk * len(self.levels)),
        )
        self.register_buffer("centre", torch.zeros(chunk, len(self.levels)))
        self.register_buffer("scale", torch.ones(chunk, len(self.levels)))

    def fit(self, actions: Tensor) -> None:
        values = actions.reshape(-1, *self.centre.shape).double()
        self.centre.copy_(values.mean(dim=0))
        self.scale.copy_(values.std(dim=0, correction=0) + 1e-9)

    def forward(self, features: Tensor) -> Tensor:
        return torch.unflatten(self.layers(features), 1, self.centre.shape).float()

    def loss(self, logits: Tensor, actions: Tensor) -> Tensor:
        actions = actions.reshape(logits.shape)
        errors = logits - (actions - self.centre) / self.scale
        at_limit = torch.where(
            errors > 0, actions >= self.levels[:, -1], actions <= self.levels[:, 0]
        )
        return (errors.square() * ~at_limit).mean()

    def decode(self, logits: Tensor, chosen: Tensor | None = None) -> Tensor:
        actions = self.centre + self.scale * logits
        actions = actions.maximum(self.levels[:, 0]).minimum(self.levels[:, -1])
        return actions.reshape(-1, self.chunk, *self.actions.shape)

    def sample(self, logits: Tensor, generator: torch.Generator) -> Tensor:
        return self.decode(logits)
