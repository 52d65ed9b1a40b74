"""Say where things are, by a spatial softmax (Levine et al., 2016).

Its weights are the same at every place, so what it learns of an object in one place holds in all.
"""

import math

import torch
from torch import Tensor, nn

from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Network, convolve, layer, patches

POINTS = 32
LARGEST_GRID = 16  # maps are halved until neither side is longer


class Keypoints(Network):
    places: Tensor
    local_channels = 64

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        layers, (height, width, channels) = patches(shape, 32)
        while max(height, width) > LARGEST_GRID:
            layers += layer(channels, 64, 3, 2, padding=1)
            height, width, channels = math.ceil(height / 2), math.ceil(width / 2), 64
        self.convolutions = nn.Sequential(*layers, *layer(channels, 64, 3, 1, padding=1))
        self.heat = nn.Linear(self.local_channels, POINTS)
        sides = (torch.linspace(-2, 2, side) for side in (height, width))
        self.register_buffer("places", torch.cartesian_prod(*sides), persistent=False)
        self.linear = nn.Linear(2 * POINTS, features)

    def maps(self, frames: Tensor) -> list[Tensor]:
        return [convolve(self.convolutions, frames)]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        chances = self.heat(maps[0].flatten(1, 2)).transpose(1, 2).float().softmax(dim=2)
        points = [(chances * each).sum(dim=2) for each in self.places.unbind(1)]
        features: Tensor = self.linear(torch.cat(points, dim=1))
        return features


NETWORK = Keypoints
