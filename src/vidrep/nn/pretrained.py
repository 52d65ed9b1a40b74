"""A vision model from the Hugging Face hub, or from a folder, as an encoder's network.

Pooling its last map to one vector would lose where things are. So the map keeps a grid, and two
linear layers shorten it. They start as principal components: of the channels, then of the grid.
"""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from vidrep.core.devices import full_precision
from vidrep.core.errors import VidrepError, import_extra, require
from vidrep.core.host import logging_quietly
from vidrep.data.geometry import Shape
from vidrep.nn.backbones import HUB
from vidrep.nn.backbones.base import Network
from vidrep.nn.preprocess import MOTION_GAIN
from vidrep.nn.whitening import FLOOR

LARGEST_GRID, CHANNELS = 8, 128
CHANNEL_FRAMES = 128  # each has many places, so few are needed
AT_ONCE = 8  # frames, without gradients; more would fall out of the processor's cache


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to rebuild the model offline, apart from its weights."""

    config: str
    """As JSON."""
    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    map_shape: Shape


def fetch(name: str) -> tuple[ModelSpec, dict[str, Tensor]]:
    """Read `hf:MODEL`. Neither pickled weights nor the model's own code are ever loaded."""
    transformers, source = _transformers(), name.removeprefix(HUB)
    source = str(Path(source).expanduser()) if source.startswith("~") else source
    try:
        settings = transformers.PreTrainedConfig.get_config_dict(source)[0]
        require(
            settings.get("model_type") in transformers.CONFIG_MAPPING,
            f"{name} has no config.json of a kind that transformers knows, and vidrep runs no code "
            "that comes with a model. Check the name, or choose one like hf:facebook/dinov2-small.",
        )
        with _quietly():
            model = transformers.AutoModel.from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            ).eval()
        require(
            model.main_input_name == "pixel_values",
            f"{name} reads more than pictures. Choose a vision model, like hf:microsoft/resnet-50.",
        )
        processor = transformers.ImageProcessingMixin.get_image_processor_dict(source)[0]
    except (OSError, ValueError, ImportError) as error:
        raise VidrepError(
            f"{name} cannot be loaded: {str(error).strip().splitlines()[0]} Give a model or folder "
            "that has config.json, preprocessor_config.json and weights as safetensors."
        ) from error
    size, channels = _input_size(processor, name), getattr(model.config, "num_channels", 3)
    with torch.no_grad():
        pixels = torch.linspace(-1, 1, channels * math.prod(size)).view(1, channels, *size)
        first, second = (_last_map(model, pixels) for _ in range(2))
    require(
        torch.allclose(first, second, atol=1e-4),
        f"{name} hides or shuffles patches at random. Choose a model that sees the whole picture.",
    )
    normalised = processor.get("do_normalize", True)
    mean, std = (
        torch.tensor(processor.get(key, usual) if normalised else usual).expand(channels).tolist()
        for key, usual in (("image_mean", 0.0), ("image_std", 1.0))
    )
    config = {key: x for key, x in model.config.to_dict().items() if not _is_incidental(key)}
    rows, columns, depth = first.shape[1:]
    spec = ModelSpec(json.dumps(config), size, tuple(mean), tuple(std), (rows, columns, depth))
    return spec, model.state_dict()


class Pretrained(Network):
    """Takes pixels from 0 to 1. Each frame of a history goes through the model by itself."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec, history: int, shape: Shape, features: int) -> None:
        super().__init__()
        transformers, self._size, self._history = _transformers(), spec.size, history
        require(
            shape[2] // history in (1, len(spec.mean)),
            f"The model takes {len(spec.mean)} channel(s), and these frames have "
            f"{shape[2] // history}. Import them as it takes them.",
        )
        config = transformers.AutoConfig.for_model(**json.loads(spec.config))
        self.model = transformers.AutoModel.from_config(config, trust_remote_code=False).eval()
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
    def fit(self, batches: Iterable[Tensor]) -> None:
        """Set both linear layers from preprocessed frames."""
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
        pixels = (interpolate(planes, self._size, mode="bilinear") - self.mean) / self.std
        if not torch.compiler.is_exporting():
            pixels = pixels.contiguous(memory_format=torch.channels_last)
        maps = _last_map(self.model, pixels).float()
        if self._block == 1:
            return maps
        return avg_pool2d(maps.permute(0, 3, 1, 2), self._block, ceil_mode=True).permute(0, 2, 3, 1)

    def _narrowed(self, wide: Tensor) -> Tensor:
        steps = torch.unflatten(self.narrow(wide), 0, (-1, self._history))
        return steps.permute(0, 2, 3, 1, 4).flatten(3)


def _transformers() -> Any:
    return import_extra("transformers", "pretrained", "A pretrained network")


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading would draw a bar, and list the unused head of a classifier."""
    logging = _transformers().logging
    had_bar = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with logging_quietly("transformers"):
            yield
    finally:
        if had_bar:
            logging.enable_progress_bar()


def _is_incidental(key: str) -> bool:
    return key.startswith("_") or key in ("id2label", "label2id", "auto_map")


def _input_size(processor: dict[str, Any], name: str) -> tuple[int, int]:
    """A crop would cut off the scene's edges, so whole frames are resized to the crop's size."""
    cropped = processor.get("do_center_crop", True) and processor.get("crop_size")
    size: Any = cropped or processor.get("size")
    if isinstance(size, dict):
        size = (size["height"], size["width"]) if "height" in size else size.get("shortest_edge")
    require(size, f"{name} does not say what size it takes. Add `size` to its processor's file.")
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _last_map(model: nn.Module, pixels: Tensor) -> Tensor:
    """Return [N, h, w, channels]. A transformer's class and register tokens precede its patches."""
    hidden: Tensor = model(pixel_values=pixels).last_hidden_state
    if hidden.ndim == 4:
        return hidden.permute(0, 2, 3, 1)
    rows = math.isqrt(hidden.shape[1] * pixels.shape[2] // pixels.shape[3])
    columns = rows * pixels.shape[3] // pixels.shape[2]
    return torch.unflatten(hidden[:, -rows * columns :], 1, (rows, columns))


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
