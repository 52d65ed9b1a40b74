"""What a network is: standardised frames [N, H, W, C] in, vectors [N, D] out."""

import math

from torch import Tensor, nn

from vidrep.core.errors import VidrepError
from vidrep.data.geometry import Shape
from vidrep.data.observations import ObservationSpec
from vidrep.nn.training_data import TrainingData


class Network(nn.Module):
    """Subclass this, with `__init__(self, shape, features)`; `shape` is (H, W, C).

    Define `forward`. For objectives that read feature maps, define `maps`, `summarise` and
    `local_channels` instead. Maps are channels-last, which is how convolutions run fastest.
    """

    local_channels = 1
    point_count = 0
    """So many of the first pairs of features are the places of points."""

    @staticmethod
    def check_observation_spec(observation: ObservationSpec, scaling: str) -> None:
        """Refuse what this kind of network cannot read."""

    def adapt_to_data(self, data: TrainingData) -> None:
        """Fit whatever is not learnt by gradients to the training data, before the first update."""

    def maps(self, frames: Tensor) -> list[Tensor]:
        """Return the maps [N, h, w, c] that `summarise` needs. The last has the local features."""
        raise VidrepError(
            f"{type(self).__name__} has no feature maps. Define maps() and summarise(), or choose "
            "an objective that needs none."
        )

    def summarise(self, maps: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def leading_parts(self) -> dict[str, int]:
        """Name any numbers of first features that mean something without the others."""
        return {"points": 2 * self.point_count} if self.point_count else {}

    def points_in_frame(self, frames: Tensor) -> Tensor:
        """Return the places [N, points, 2] that the features stand for: x and y, from 0 to 1."""
        return frames.new_zeros(len(frames), 0, 2)

    def forward(self, frames: Tensor) -> Tensor:
        return self.summarise(self.maps(frames))


class Stack(Network):
    """Convolutions that end in a map of shape `last`, and a normalised linear reading of it."""

    def __init__(self, layers: list[nn.Module], last: Shape, features: int) -> None:
        super().__init__()
        self.local_channels = last[2]
        self.convolutions = nn.Sequential(*layers)
        self.linear = nn.Linear(math.prod(last), features)
        self.norm = nn.LayerNorm(features)

    def maps(self, frames: Tensor) -> list[Tensor]:
        return [convolve(self.convolutions, frames)]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.norm(self.linear(maps[0].flatten(1)))
        return features


def layer(inputs: int, outputs: int, kernel: int, stride: int, padding: int = 0) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding), nn.ReLU(inplace=True)]


def patches(shape: Shape, channels: int, overlap: int = 0) -> tuple[list[nn.Module], Shape]:
    """Return first layers that read frames in 4x4 patches, and the shape of their map."""
    height, width, colours = shape
    layers: list[nn.Module] = []
    if height % 4 or width % 4:
        layers.append(nn.ZeroPad2d((0, -width % 4, 0, -height % 4)))
    layers += layer(colours, channels, 4 + 2 * overlap, 4, padding=overlap)
    return layers, (math.ceil(height / 4), math.ceil(width / 4), channels)


def convolve(layers: nn.Module, maps: Tensor) -> Tensor:
    convolved: Tensor = layers(maps.permute(0, 3, 1, 2))
    return convolved.permute(0, 2, 3, 1)
