"""Networks that read an encoder's vectors: a perceptron, and a decoder for frames of any size."""

import math

from torch import Tensor, nn

from vidrep.data.geometry import Shape

LARGEST_GRID = 10  # the decoder starts from a grid with no side longer
PATCH = 8


def mlp(inputs: int, hidden: int, outputs: int, depth: int = 1) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in [inputs, *[hidden] * (depth - 1)]:
        layers += [nn.Linear(size, hidden), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(hidden, outputs))


class Decoder(nn.Module):
    """[N, inputs] to standardised frames [N, H, W, C].

    The last layers are transposed convolutions whose kernels do not overlap, written as linear
    layers over patches, which runs about three times as fast on a CPU.
    """

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        height, width = (math.ceil(side / PATCH) for side in shape[:2])
        doublings: list[nn.Module] = []
        while max(height, width) > LARGEST_GRID:
            doublings += [nn.ConvTranspose2d(64, 64, 4, 2, 1), nn.ReLU(inplace=True)]
            height, width = math.ceil(height / 2), math.ceil(width / 2)
        self.grid = (height, width, 64)
        self.spread = mlp(inputs, 256, math.prod(self.grid))
        self.doublings = nn.Sequential(*doublings)
        self.paint = nn.Linear(64, PATCH * PATCH * shape[2])

    def forward(self, features: Tensor) -> Tensor:
        maps = self.spread(features).relu().unflatten(1, self.grid)
        maps = self.doublings(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        count, rows, columns, _ = maps.shape
        patches: Tensor = self.paint(maps).view(count, rows, columns, PATCH, -1)
        frames = patches.transpose(2, 3).reshape(count, rows * PATCH, columns * PATCH, -1)
        return cut_to(frames, self.shape)


def cut_to(frames: Tensor, shape: Shape) -> Tensor:
    """The gradient of a slice is a copy, even if the slice is the whole."""
    return frames if frames.shape[1:] == shape else frames[:, : shape[0], : shape[1]]
