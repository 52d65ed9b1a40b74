"""The encoders' convolutional networks: [N, H, W, C] to feature maps, and those to vectors."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.data.geometry import Shape, describe

LARGEST_GRID = 10  # the small network halves its maps until neither side is longer
CHUNK = 16
Architecture = Literal["small", "profiles", "nature"]


class Network(nn.Module):
    """Maps are channels-last, [N, h, w, c], which is also how convolutions run fastest."""

    local_channels: int

    def maps(self, frames: Tensor) -> list[Tensor]:
        """Return the maps that `summarise` needs. The last holds the local features."""
        raise NotImplementedError

    def summarise(self, maps: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        return self.summarise(self.maps(frames))


def _layer(
    inputs: int, outputs: int, kernel: int, stride: int, padding: int = 0
) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding), nn.ReLU(inplace=True)]


def _convolve(layers: nn.Module, maps: Tensor) -> Tensor:
    convolved: Tensor = layers(maps.permute(0, 3, 1, 2))
    return convolved.permute(0, 2, 3, 1)


class Small(Network):
    """Two or more light convolutions. Vectors are normalised one by one, so no statistics move."""

    local_channels = 64

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        height, width, channels = shape
        layers: list[nn.Module] = []
        if height % 4 or width % 4:
            layers.append(nn.ZeroPad2d((0, -width % 4, 0, -height % 4)))
        layers += _layer(channels, 32, 4, 4)
        height, width, channels = math.ceil(height / 4), math.ceil(width / 4), 32
        while channels == 32 or max(height, width) > LARGEST_GRID:
            layers += _layer(channels, 64, 3, 2, padding=1)
            height, width, channels = math.ceil(height / 2), math.ceil(width / 2), 64
        self.convolutions = nn.Sequential(*layers)
        self.linear = nn.Linear(height * width * channels, features)
        self.norm = nn.LayerNorm(features)

    def maps(self, frames: Tensor) -> list[Tensor]:
        return [_convolve(self.convolutions, frames)]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.norm(self.linear(maps[0].flatten(1)))
        return features


class Profiles(Network):
    """Reads each map's sums along its rows and along its columns, beside the coarsest map.

    A column's sum does not change when a sprite moves up or down. So x and y reach the vector
    apart, which is the form that a linear probe can read.
    """

    local_channels = 64

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        require(min(shape[:2]) >= 4, f"{describe(shape)} is too small. Use --architecture small.")
        self.stages = nn.ModuleList(
            nn.Sequential(*_layer(*sizes))
            for sizes in ((shape[2], 24, 8, 4, 2), (24, 32, 3, 2, 1), (32, 64, 3, 2, 1))
        )
        with torch.no_grad():
            size = self._read(self.maps(torch.zeros(1, *shape))).shape[1]
        self.linear = nn.Linear(size, features)

    def maps(self, frames: Tensor) -> list[Tensor]:
        maps = [frames]
        for stage in self.stages:
            maps.append(_convolve(stage, maps[-1]))
        return maps[1:]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.linear(self._read(maps))
        return features

    def _read(self, maps: list[Tensor]) -> Tensor:
        profiles = [each.sum(dim=axis) for each in maps[:-1] for axis in (1, 2)]
        return torch.cat([each.flatten(1) for each in (*profiles, maps[-1])], dim=1)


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
            *_layer(shape[2], 32, 8, 4), *_layer(32, 64, 4, 2), *_layer(64, 128, 4, 2)
        )
        self.last = nn.Sequential(*_layer(128, 64, 3, 1))
        with torch.no_grad():
            size = _convolve(self.last, self.maps(torch.zeros(1, *shape))[0]).numel()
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
            return [_convolve(self.trunk, frames.contiguous())]
        return [torch.cat([_convolve(self.trunk, few.contiguous()) for few in frames.split(CHUNK)])]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.linear(_convolve(self.last, maps[0]).flatten(1))
        return features


NETWORKS: dict[str, type[Small | Profiles | Nature]] = {
    "small": Small,
    "profiles": Profiles,
    "nature": Nature,
}
