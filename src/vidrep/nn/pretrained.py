"""A pretrained vision model as an encoder's network.

Pooling its last map to one vector would lose where things are. So the map keeps a grid, and two
linear layers shorten it. They start as principal components: of the channels, then of the grid.
"""

import itertools
import json
import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from vidrep.core.devices import full_precision, has_mixed_precision, mixed_precision
from vidrep.core.errors import require
from vidrep.data.geometry import Shape
from vidrep.nn.hub import ModelSpec, last_map, transformers
from vidrep.nn.networks.base import Network
from vidrep.nn.preprocess import MOTION_GAIN
from vidrep.nn.training_data import TrainingData
from vidrep.nn.whitening import FLOOR

LARGEST_GRID, CHANNELS = 8, 128
COMPONENT_FRAMES = 1024  # few, since a frame through a pretrained model is dear
CHANNEL_FRAMES = 128  # each has many places, so few are needed
AT_ONCE = 8  # frames, without gradients; more would fall out of the processor's cache


class Pretrained(Network):
    """Takes pixels from 0 to 1. Each frame of a history goes through the model by itself."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec, history: int, shape: Shape, features: int) -> None:
        super().__init__()
        library, self._spec, self._history = transformers(), spec, history
        require(
            shape[2] // history in (1, len(spec.mean)),
            f"The model takes {len(spec.mean)} channel(s), and these frames have "
            f"{shape[2] // history}. Import them as it takes them.",
        )
        config = library.AutoConfig.for_model(**json.loads(spec.config))
        self.model = library.AutoModel.from_config(config, trust_remote_code=False).eval()
        for name in ("mean", "std"):
            values = torch.tensor(getattr(spec, name))[:, None, None]
            self.register_buffer(name, values, persistent=False)
        rows, columns, depth = spec.map_shape
        self._block = math.ceil(max(rows, columns) / LARGEST_GRID)
        places = math.ceil(rows / self._block) * math.ceil(columns / self._block)
        self.narrow = nn.Linear(depth, min(depth, CHANNELS))
        self.local_channels = history * self.narrow.out_features
        self.linear = nn.Linear(places * self.local_channels, features)

    def train(self, mode: bool = True) -> "Pretrained":
        """The model keeps its statistics, which batches of similar frames would spoil."""
        super().train(mode)
        self.model.eval()
        return self

    def maps(self, frames: Tensor) -> list[Tensor]:
        return [self._narrowed(self._wide(frames))]

    def summarise(self, maps: list[Tensor]) -> Tensor:
        features: Tensor = self.linear(maps[0].flatten(1))
        return features

    @torch.no_grad()
    def adapt_to_data(self, data: TrainingData) -> None:
        count = max(COMPONENT_FRAMES, 2 * self.linear.out_features)
        with mixed_precision(data.device, has_mixed_precision(data.device)):
            self.to(data.device)._fit(data.batches(count, "Finding principal components"))

    def _fit(self, batches: Iterable[Tensor]) -> None:
        wide, first = map(self._wide, batches), list[Tensor]()
        for maps in wide:
            first.append(maps)
            if sum(map(len, first)) >= CHANNEL_FRAMES:
                break
        _set_to_components(self.narrow, torch.cat(first).flatten(0, 2), whiten=False)
        grids = [self._narrowed(each).flatten(1) for each in itertools.chain(first, wide)]
        _set_to_components(self.linear, torch.cat(grids), whiten=True)

    def _wide(self, frames: Tensor) -> Tensor:
        """Return the model's maps: [N * history, h, w, channels]."""
        steps = list(frames.float().permute(0, 3, 1, 2).chunk(self._history, dim=1))
        for step in reversed(range(self._history - 1)):  # from changes back to frames
            steps[step] = steps[step + 1] - steps[step] / MOTION_GAIN
        planes = torch.stack(steps, dim=1).flatten(0, 1)
        whole = torch.is_grad_enabled() or torch.compiler.is_exporting() or planes.is_cuda
        parts = [planes] if whole else planes.split(AT_ONCE)
        return torch.cat([self._pooled(part) for part in parts])

    def _pooled(self, planes: Tensor) -> Tensor:
        planes = planes.flip(1) if self._spec.bgr else planes
        pixels = (interpolate(planes, self._spec.size, mode="bilinear") - self.mean) / self.std
        if not torch.compiler.is_exporting():
            pixels = pixels.contiguous(memory_format=torch.channels_last)
        maps = last_map(self.model, pixels).float()
        if self._block == 1:
            return maps
        return avg_pool2d(maps.permute(0, 3, 1, 2), self._block, ceil_mode=True).permute(0, 2, 3, 1)

    def _narrowed(self, wide: Tensor) -> Tensor:
        steps = torch.unflatten(self.narrow(wide), 0, (-1, self._history))
        return steps.permute(0, 2, 3, 1, 4).flatten(3)


def _set_to_components(layer: nn.Linear, rows: Tensor, whiten: bool) -> None:
    """Outputs get a mean variance of about 1. Any beyond the sample's rank are zero."""
    with full_precision(rows.device):
        mean, count = rows.float().mean(dim=0), min(layer.out_features, *rows.shape)
        _, sizes, axes = torch.svd_lowrank(rows - mean, count)
        variances = sizes.square() / len(rows)
        spread = variances + FLOOR * variances.mean() if whiten else variances.mean()
        layer.weight.zero_()[:count] = (axes * (spread + 1e-20).rsqrt()).T
        layer.bias.copy_(-layer.weight @ mean)
    torch.clear_autocast_cache()
