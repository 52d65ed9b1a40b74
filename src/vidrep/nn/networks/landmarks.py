"""A network whose features are the places of points, and nothing else (Jakab et al., 2018).

Each point is the mean of a spatial softmax over a fine map, so it moves by fractions of a pixel.
"""

import math

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Network, convolve, layer, patches

REACH = 2.0  # the frame's edges lie this far from its middle, so that places vary about as 1 does
LARGEST_GRID = 32  # maps are halved until neither side is longer
DILATIONS = (1, 2, 4)  # a point must see enough to tell one corner of a thing from another


def centres(cells: int) -> Tensor:
    """Return the places of the cells along one side."""
    return REACH * ((2 * torch.arange(cells) + 1) / cells - 1)


class Landmarks(Network):
    """Gives x and y of each point in turn."""

    places: Tensor
    local_channels = 32

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        require(features % 2 == 0, f"Each point takes two of the {features} features. Add one.")
        layers, (height, width, channels) = patches(shape, self.local_channels)
        while max(height, width) > LARGEST_GRID:
            layers += layer(channels, channels, 3, 2, padding=1)
            height, width = math.ceil(height / 2), math.ceil(width / 2)
        self.stem = nn.Sequential(*layers)
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, 1, n, n) for n in DILATIONS)
        self.heat = nn.Linear(channels, features // 2)
        places = torch.cartesian_prod(centres(height), centres(width)).flip(1)
        self.register_buffer("places", places, persistent=False)

    def maps(self, frames: Tensor) -> list[Tensor]:
        maps = convolve(self.stem, frames)
        for block in self.blocks:
            maps = maps + convolve(block, maps).relu_()
        return [maps]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        chances = self.heat(maps[0].flatten(1, 2)).transpose(1, 2).float().softmax(dim=2)
        # Not a matrix product, which mixed precision would round.
        places = [(chances * each).sum(dim=2) for each in self.places.unbind(1)]
        return torch.stack(places, dim=2).flatten(1)

    def points_in_frame(self, frames: Tensor) -> Tensor:
        places: Tensor = self(frames).unflatten(1, (-1, 2))
        return (places / REACH + 1) / 2


NETWORK = Landmarks
