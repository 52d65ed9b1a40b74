"""Temporal contrastive learning: tell a frame's true future from other frames.

`simclr` is the loss of the video paper's experiments (Chen et al., 2020), with the anchor and its
future as the two views. `binary` is its equation 3. As in that equation, the head is told k and
treats the two frames differently, so the encoder need not map them to the same point.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from vidrep.core.limits import at_least
from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import mlp
from vidrep.objectives.base import Batch, GapOptions, Objective, encode_window

PROJECTION = 128


class Contrastive(Objective):
    @dataclass(frozen=True)
    class Options(GapOptions):
        form: Literal["simclr", "binary"] = "simclr"
        temperature: Annotated[float, at_least(0.001)] = 0.1

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = self.options.window()
        self.anchor_head = _projection(encoder.features + self.options.gap)
        self.future_head = _projection(encoder.features)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        anchor, future = encode_window(encoder, batch)
        anchor = self.anchor_head(batch.gather(self.options.with_gap(anchor, batch)))
        future = self.future_head(batch.gather(future))
        if self.options.form == "binary":
            return binary_loss(anchor, future)
        return simclr_loss(anchor, future, self.options.temperature)


def _projection(inputs: int) -> nn.Module:
    # Without the batch normalisation, the two heads meet by mapping every frame to one point.
    return nn.Sequential(mlp(inputs, 256, PROJECTION), nn.BatchNorm1d(PROJECTION, affine=False))


def simclr_loss(anchor: Tensor, future: Tensor, temperature: float) -> dict[str, Tensor]:
    """Each of the 2B projections, from two of [B, D], must pick its partner from the others."""
    views = normalize(torch.cat([anchor, future]), dim=1)
    logits = (views @ views.T / temperature).fill_diagonal_(-torch.inf)
    partners = torch.arange(len(views), device=views.device).roll(len(anchor))
    accuracy = (logits.argmax(dim=1) == partners).float().mean()
    return {"loss": cross_entropy(logits, partners), "accuracy": accuracy}


def binary_loss(anchor: Tensor, future: Tensor) -> dict[str, Tensor]:
    """Equation 3, with g the sigmoid of a scaled inner product of two of [B, D].

    The expectation over z, and over which other sample lends its future, is taken exactly.
    """
    chances = torch.sigmoid(anchor @ future.T / anchor.shape[1] ** 0.5)
    causal = chances.diagonal()
    acausal = chances[~torch.eye(len(anchor), dtype=torch.bool, device=anchor.device)]
    return {
        "loss": ((1 - causal).square().mean() + acausal.square().mean()) / 2,
        "accuracy": ((causal > 0.5).float().mean() + (acausal <= 0.5).float().mean()) / 2,
    }
