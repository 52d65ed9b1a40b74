"""Keep a colour as far as its frequency in the episodes where it is rarest matches its mean."""

import torch
from torch import Tensor, nn

from vidrep.data.geometry import Shape
from vidrep.nn.foreground.counts import LEVELS, colour_codes, episode_samples, frequencies
from vidrep.nn.training_data import TrainingData

QUANTILE = 0.1  # of the episodes
GAIN = 2.0  # a colour whose frequency varies only this much is kept whole


class SharedColours(nn.Module):
    weights: Tensor
    left_out = 0.0
    """The share of the pixels."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.register_buffer("weights", torch.ones(LEVELS ** shape[2]))

    def adapt_to_data(self, data: TrainingData) -> None:
        shares = frequencies([colour_codes(x) for x in episode_samples(data)], len(self.weights))
        usual = shares.mean(dim=0)
        weights = (GAIN * shares.quantile(QUANTILE, dim=0) / (usual + 1e-12)).clamp(max=1)
        self.weights.copy_(weights)
        self.left_out = float(usual @ (1 - weights))

    def forward(self, frames: Tensor) -> Tensor:
        """Return a weight from 0 to 1 for each pixel of frames [..., C]: [..., 1]."""
        codes = colour_codes(frames)
        return self.weights.index_select(0, codes.flatten()).view(*codes.shape, 1)
