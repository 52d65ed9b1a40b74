"""A linear reading of the pixels, which is the form that slow features take."""

import math

from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from vidrep.data.geometry import Shape
from vidrep.nn.networks.base import Network

LONGEST_SIDE = 96  # larger frames are averaged down first


class Linear(Network):
    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        factor = math.ceil(max(shape[:2]) / LONGEST_SIDE)
        self.block = (min(factor, shape[0]), min(factor, shape[1]))
        pixels = (shape[0] // self.block[0]) * (shape[1] // self.block[1])
        self.linear = nn.Linear(pixels * shape[2], features)

    def values(self, frames: Tensor) -> Tensor:
        """Return what the linear layer reads: [N, values]."""
        if self.block != (1, 1):
            frames = avg_pool2d(frames.permute(0, 3, 1, 2), self.block)
        return frames.flatten(1)

    def leading_parts(self) -> dict[str, int]:
        return {f"{count} slowest": count for count in (16, 4) if count < self.linear.out_features}

    def forward(self, frames: Tensor) -> Tensor:
        features: Tensor = self.linear(self.values(frames))
        return features


NETWORK = Linear
