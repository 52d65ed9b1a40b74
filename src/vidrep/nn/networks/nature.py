"""The network of the Atari papers."""

import math

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.data.geometry import Shape, describe
from vidrep.nn import repeats
from vidrep.nn.networks.base import Network, convolve, layer

CHUNK = 16


class Nature(Network):
    """The encoder of Anand et al. (2019) and Meng et al. (2023, Figure 3)."""

    local_channels = 128

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        require(
            min(shape[:2]) >= 92,
            f"The published Atari network needs 92 pixels a side, and the frames are "
            f"{describe(shape)}. Add --architecture small.",
        )
        self.shape = shape
        self.trunk = nn.Sequential(
            *layer(shape[2], 32, 8, 4), *layer(32, 64, 4, 2), *layer(64, 128, 4, 2)
        )
        self.last = nn.Sequential(*layer(128, 64, 3, 1))
        with torch.no_grad():
            size = convolve(self.last, self.maps(torch.zeros(1, *shape))[0]).numel()
        self.linear = nn.Linear(size, features)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
                nn.init.orthogonal_(module.weight, math.sqrt(2))
                nn.init.zeros_(module.bias)

    def maps(self, frames: Tensor) -> list[Tensor]:
        # The last rows and columns reach no output of the third layer, which sees 44 pixels, 16
        # apart. Without them, and a few frames at a time, the maps stay in the processor's cache.
        height, width = (side - (side - 44) % 16 for side in self.shape[:2])
        frames = frames[:, :height, :width]
        if (
            not torch.is_grad_enabled()
            or frames.device.type != "cpu"
            or torch.compiler.is_exporting()
        ):
            return [convolve(self.trunk, frames.contiguous())]
        if repeats.suits(self.trunk, frames):
            return [repeats.convolve_distinct(self.trunk, frames)]
        return [torch.cat([convolve(self.trunk, few.contiguous()) for few in frames.split(CHUNK)])]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.linear(convolve(self.last, maps[0]).flatten(1))
        return features


NETWORK = Nature
