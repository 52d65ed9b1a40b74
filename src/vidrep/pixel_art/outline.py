"""ST-DIM and MST-DIM with a term of vidrep's own, which predicts where the anchor's edges lie.

Contrast alone is content with what tells a batch's frames apart, which is a sprite's rough place.
Counts of edges in each row and column ask for its exact place, and for small things too.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.core.limits import Amount
from vidrep.data.dataset import Dataset
from vidrep.data.frames import Frames
from vidrep.nn.encoder import Encoder
from vidrep.nn.whitening import softly_standardising
from vidrep.objectives.base import Batch, latest
from vidrep.objectives.stdim import ANCHOR_MASK, StDim

SAMPLE_FRAMES = 1024


def outline(frames: Tensor) -> Tensor:
    """[N, H, W, C] to the square roots of how many edges rise, and fall, in each line: [N, E]."""
    grey, counts = frames[..., 0].float() if frames.shape[3] == 1 else frames.float().sum(dim=3), []
    for across, along in ((1, 2), (2, 1)):
        steps = grey.diff(dim=across).sign_()
        net, edges = steps.sum(dim=along), steps.abs().sum(dim=along)
        counts += [edges + net, edges - net]
    return (torch.cat(counts, dim=1) / 2).sqrt()


class OutlineHead(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, frames: Frames) -> None:
        super().__init__()
        sample = np.random.default_rng(0).integers(len(frames), size=SAMPLE_FRAMES)
        targets = torch.cat(
            [outline(torch.from_numpy(frames[part])) for part in sample.reshape(-1, 16)]
        )
        self.register_buffer("mean", targets.mean(dim=0))
        self.register_buffer("scale", softly_standardising(targets.var(dim=0), torch.mean))
        self.linear = nn.Linear(features, targets.shape[1])
        nn.init.zeros_(self.linear.weight)

    def forward(self, vectors: Tensor, frames: Tensor) -> Tensor:
        """Return the squared error, which is 1 for always predicting the mean."""
        return mse_loss(self.linear(vectors), (outline(frames) - self.mean) * self.scale)


class OutlinedStDim(StDim):
    @dataclass(frozen=True)
    class Options:
        outline: Amount = 0.0
        """The weight of the outline term."""

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        super().build(encoder, dataset)
        frames = dataset.camera(encoder.observation.camera)
        self.outline = OutlineHead(encoder.features, frames) if self.options.outline else None

    def contrast(
        self, encoder: Encoder, batch: Batch, vector: Tensor, local: Tensor
    ) -> dict[str, Tensor]:
        terms = super().contrast(encoder, batch, vector, local)
        if self.outline is not None:
            whole = batch.frames[0] if batch.unmasked_anchor is None else batch.unmasked_anchor
            terms["outline"] = self.outline(vector, latest(whole))
            terms["loss"] = terms["loss"] + self.options.outline * terms["outline"]
        return terms


class OutlinedMstDim(OutlinedStDim):
    anchor_mask = ANCHOR_MASK
