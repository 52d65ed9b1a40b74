"""The default network."""

import math

from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Stack, layer, patches

LARGEST_GRID = 10  # maps are halved until neither side is longer


class Small(Stack):
    """Two or more light convolutions. Vectors are normalised one by one, so no statistics move."""

    def __init__(self, shape: Shape, features: int) -> None:
        layers, (height, width, channels) = patches(shape, 32)
        while channels == 32 or max(height, width) > LARGEST_GRID:
            layers += layer(channels, 64, 3, 2, padding=1)
            height, width, channels = math.ceil(height / 2), math.ceil(width / 2), 64
        super().__init__(layers, (height, width, channels), features)


NETWORK = Small
