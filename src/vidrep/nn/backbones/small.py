"""The default network."""

import math

from torch import nn

from vidrep.data.geometry import Shape
from vidrep.nn.backbones.base import Stack, layer

LARGEST_GRID = 10  # maps are halved until neither side is longer


class Small(Stack):
    """Two or more light convolutions. Vectors are normalised one by one, so no statistics move."""

    def __init__(self, shape: Shape, features: int) -> None:
        height, width, channels = shape
        layers: list[nn.Module] = []
        if height % 4 or width % 4:
            layers.append(nn.ZeroPad2d((0, -width % 4, 0, -height % 4)))
        layers += layer(channels, 32, 4, 4)
        height, width, channels = math.ceil(height / 4), math.ceil(width / 4), 32
        while channels == 32 or max(height, width) > LARGEST_GRID:
            layers += layer(channels, 64, 3, 2, padding=1)
            height, width, channels = math.ceil(height / 2), math.ceil(width / 2), 64
        super().__init__(layers, (height, width, channels), features)


NETWORK = Small
