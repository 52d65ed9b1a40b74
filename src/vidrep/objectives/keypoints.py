"""Keypoints without labels (Jakab et al., 2018; Kulkarni et al., 2019).

The vector is read as the places of points. Each is drawn as a Gaussian blob of a learnt width, and
each cell of the frame gets its colour from the blobs that cover it, and from nothing else. So the
points must lie on whatever moves. The papers decode the blobs by convolutions, which let the points
drift from what they stand for. They also show the decoder another frame; here the mean frame is
taken away instead, and distractors are painted over as by `foreground`.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import Shape
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import mlp
from vidrep.nn.networks.landmarks import LARGEST_GRID, REACH, centres
from vidrep.objectives.autoencoder import Autoencoder

HIDDEN = 32


class BlobDecoder(nn.Module):
    """Places [N, 2 * points] to standardised frames [N, H, W, C]."""

    rows: Tensor
    columns: Tensor

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.shape, self.cell = shape, 4
        while max(shape[:2]) > LARGEST_GRID * self.cell:
            self.cell *= 2
        for name, side in zip(("rows", "columns"), shape[:2], strict=True):
            self.register_buffer(name, centres(math.ceil(side / self.cell)), persistent=False)
        self.log_widths = nn.Parameter(torch.zeros(inputs // 2))  # in cells
        self.paint = mlp(inputs // 2, HIDDEN, shape[2])

    def forward(self, features: Tensor) -> Tensor:
        x, y = features.float().unflatten(1, (1, -1, 2)).unbind(3)
        blobs = self._bell(y, self.rows)[:, :, None] * self._bell(x, self.columns)[:, None]
        cells = self.paint(blobs).permute(0, 3, 1, 2)
        frames: Tensor = interpolate(cells, scale_factor=self.cell).permute(0, 2, 3, 1)
        return frames[:, : self.shape[0], : self.shape[1]]

    def _bell(self, places: Tensor, cells: Tensor) -> Tensor:
        """[N, 1, points] to [N, cells, points]."""
        widths = self.log_widths.exp() * 2 * REACH / len(cells)
        # Farther out the values would be denormal, which is slow.
        return (((places - cells[:, None]) / widths).square().clamp(max=40) / -2).exp()


class Keypoints(Autoencoder):
    decoder_class = BlobDecoder

    @dataclass(frozen=True)
    class Options:
        foreground: bool = True
        """Where the recordings have backgrounds of their own, draw only what they share."""

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        size = encoder.features
        require(size % 2 == 0, f"Each point takes two of the {size} features. Add one.")
        super().build(encoder, dataset)
        if encoder.fuse is not None:  # a random mixture of places would be no place
            turns = torch.arange(size) // 2 % len(encoder.observation.cameras)
            with torch.no_grad():
                encoder.fuse.bias.zero_()
                encoder.fuse.weight.zero_()[range(size), turns * size + torch.arange(size)] = 1
