"""Dim the colours that recordings do not share.

The agent and its task look alike in all recordings, while distractors differ between them. So a
colour is kept as far as its frequency in the episodes where it is rarest matches its mean
frequency.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vidrep.nn.recurrence import LEVELS, colour_codes

QUANTILE = 0.1  # of the episodes
GAIN = 2.0  # a colour whose frequency varies only this much is kept whole


class SharedColours(nn.Module):
    weights: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.ones(LEVELS**channels))

    def fit(self, episodes: Iterable[Tensor]) -> float:
        """Count colours in some uint8 frames of each episode. Return the share of pixels dimmed."""
        counts = [
            torch.bincount(colour_codes(x).flatten(), minlength=len(self.weights)) for x in episodes
        ]
        shares = torch.stack([each / each.sum() for each in counts])
        usual = shares.mean(dim=0)
        weights = (GAIN * shares.quantile(QUANTILE, dim=0) / (usual + 1e-12)).clamp(max=1)
        self.weights.copy_(weights)
        return float(usual @ (1 - weights))

    def forward(self, frames: Tensor) -> Tensor:
        """Return a weight from 0 to 1 for each pixel of frames [..., C]: [..., 1]."""
        codes = colour_codes(frames)
        return self.weights.index_select(0, codes.flatten()).view(*codes.shape, 1)
