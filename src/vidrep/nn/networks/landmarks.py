"""A network whose features are the places of points (Jakab et al., 2018), and then a sketch.

Each point is the mean of a spatial softmax, to which every cell adds an offset of its own, so it
moves by fractions of a pixel. Points do not suit a view that moves as a whole. For that, the other
half of the features are a linear reading of the map.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Network, convolve, layer, patches

REACH = 2.0  # the frame's edges lie this far from its middle, so that places vary about as 1 does
LARGEST_GRID = 32  # maps are halved until neither side is longer
DILATIONS = (1, 2, 4)  # a point must see enough to tell one corner of a thing from another
SKETCH_CHANNELS = 8


def centres(cells: int) -> Tensor:
    """Return the places of the cells along one side."""
    return REACH * ((2 * torch.arange(cells) + 1) / cells - 1)


def _dilated(block: Any, maps: Tensor) -> Tensor:
    """A CPU finds the weights' gradient twice as fast from interleaved maps without dilation."""
    (count, height, width, channels), gap = maps.shape, block.dilation[0]
    if not (block.training and maps.is_cpu) or gap == 1 or height % gap or width % gap:
        return convolve(block, maps)
    apart = maps.view(count, height // gap, gap, width // gap, gap, -1).permute(0, 2, 4, 1, 3, 5)
    found = conv2d(apart.flatten(0, 2).permute(0, 3, 1, 2), block.weight, block.bias, padding=1)
    together = found.permute(0, 2, 3, 1).view(apart.shape).permute(0, 3, 1, 4, 2, 5)
    return together.reshape(count, height, width, channels)


class Landmarks(Network):
    """Gives x and y of each point in turn, and then the sketch."""

    places: Tensor
    local_channels = 32

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        self.point_count, channels = features // 4, self.local_channels
        layers, (height, width, _) = patches(shape, channels, overlap=2)
        while max(height, width) > LARGEST_GRID:
            layers += layer(channels, channels, 3, 2, padding=1)
            height, width = math.ceil(height / 2), math.ceil(width / 2)
        self.stem, self.cell = nn.Sequential(*layers), 2 * REACH / max(height, width)
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, 1, n, n) for n in DILATIONS)
        self.norm = nn.LayerNorm(channels)
        self.heat = nn.Linear(channels, self.point_count)
        self.offsets = nn.Parameter(torch.zeros(self.point_count, 2, channels))
        self.thin = nn.Linear(channels, SKETCH_CHANNELS)
        self.sketch = nn.Linear(height * width * SKETCH_CHANNELS, features - 2 * self.point_count)
        places = torch.cartesian_prod(centres(height), centres(width)).flip(1)
        self.register_buffer("places", places, persistent=False)

    def maps(self, frames: Tensor) -> list[Tensor]:
        maps = convolve(self.stem, frames)
        for block in self.blocks:
            maps = maps + _dilated(block, maps).relu_()
        return [maps]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        cells = maps[0].flatten(1, 2)
        normed = self.norm(cells)
        chances = self.heat(normed).transpose(1, 2).float().softmax(dim=2)
        # Not a matrix product, which mixed precision would round.
        places = torch.stack([(chances * each).sum(dim=2) for each in self.places.unbind(1)], dim=2)
        offsets = ((chances @ normed)[:, :, None] * self.offsets).sum(dim=3)
        sketch = self.sketch(self.thin(cells).flatten(1)).float()
        sketch = sketch * (sketch.square().mean(dim=1, keepdim=True) + 1e-6).rsqrt()
        return torch.cat([(places + self.cell * offsets).flatten(1), sketch], dim=1)

    def points_in_frame(self, frames: Tensor) -> Tensor:
        places: Tensor = self(frames)[:, : 2 * self.point_count].unflatten(1, (self.point_count, 2))
        return (places / REACH + 1) / 2


NETWORK = Landmarks
