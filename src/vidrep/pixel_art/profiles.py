"""The default network for Atari frames."""

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.data.geometry import Shape, describe
from vidrep.nn.networks.base import Network, convolve, layer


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
            nn.Sequential(*layer(*sizes))
            for sizes in ((shape[2], 24, 8, 4, 2), (24, 32, 3, 2, 1), (32, 64, 3, 2, 1))
        )
        with torch.no_grad():
            size = self._read(self.maps(torch.zeros(1, *shape))).shape[1]
        self.linear = nn.Linear(size, features)

    def maps(self, frames: Tensor) -> list[Tensor]:
        maps = [frames]
        for stage in self.stages:
            maps.append(convolve(stage, maps[-1]))
        return maps[1:]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.linear(self._read(maps))
        return features

    def _read(self, maps: list[Tensor]) -> Tensor:
        profiles = [each.sum(dim=axis) for each in maps[:-1] for axis in (1, 2)]
        return torch.cat([each.flatten(1) for each in (*profiles, maps[-1])], dim=1)


NETWORK = Profiles
