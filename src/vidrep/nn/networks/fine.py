"""The default network of a policy, which must see a thin limb move by less than a pixel."""

import math

from torch import nn

from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Stack, layer

LARGEST_GRID = 8  # maps are halved until neither side is longer


class Fine(Stack):
    def __init__(self, shape: Shape, features: int) -> None:
        height, width, channels = math.ceil(shape[0] / 2), math.ceil(shape[1] / 2), 24
        layers: list[nn.Module] = []
        if shape[0] % 2 or shape[1] % 2:
            layers.append(nn.ZeroPad2d((0, shape[1] % 2, 0, shape[0] % 2)))
        layers += layer(shape[2], channels, 4, 2, padding=1)
        while channels < 64:
            height, width = math.ceil(height / 2), math.ceil(width / 2)
            outputs = 48 if max(height, width) > LARGEST_GRID else 64
            layers += layer(channels, outputs, 3, 2, padding=1)
            channels = outputs
        super().__init__(layers, (height, width, channels), features)


NETWORK = Fine
