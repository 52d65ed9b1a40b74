"""Read a vision model, and how its pictures are prepared, from the Hugging Face hub or a folder."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from vidrep.core.errors import VidrepError, import_extra, require, some_names
from vidrep.core.host import logging_quietly
from vidrep.data.geometry import Shape
from vidrep.nn.networks import HUB

SIDE = 256  # of the pictures that a processor is tried on


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to rebuild the model offline, apart from its weights."""

    config: str
    """As JSON."""
    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    map_shape: Shape
    bgr: bool = False


def fetch(name: str) -> tuple[ModelSpec, dict[str, Tensor]]:
    """Read `hf:MODEL`. Neither pickled weights nor the model's own code are ever loaded."""
    library, source = transformers(), name.removeprefix(HUB)
    source = str(Path(source).expanduser()) if source.startswith("~") else source
    try:
        settings = library.PreTrainedConfig.get_config_dict(source)[0]
        require(
            settings.get("model_type") in library.CONFIG_MAPPING,
            f"{name} has no config.json of a kind that transformers knows, and vidrep runs no code "
            "that comes with a model. Check the name, or choose one like hf:facebook/dinov2-small.",
        )
        with _quietly():
            model, loading = library.AutoModel.from_pretrained(
                source,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
            )
            require(
                model.main_input_name == "pixel_values",
                f"{name} reads more than pictures. Choose a model like hf:microsoft/resnet-50.",
            )
            processor = library.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
            size, mean, std, bgr = _preparation(processor, name, model.config)
    except (OSError, ValueError, ImportError) as error:
        raise VidrepError(
            f"{name} cannot be loaded: {str(error).strip().splitlines()[0]} Give a model or folder "
            "that has config.json, preprocessor_config.json and weights as safetensors."
        ) from error
    pixels = torch.linspace(-1, 1, len(mean) * math.prod(size)).view(1, len(mean), *size)
    with torch.enable_grad():
        first, second = (last_map(model.eval(), pixels) for _ in range(2))
        first.sum().backward()
    require(
        torch.allclose(first, second, atol=1e-4),
        f"{name} hides or shuffles patches at random. Choose a model that sees the whole picture.",
    )
    unused = {key for key, each in model.named_parameters() if each.grad is None}
    absent = {*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])} - unused
    missing = sorted(key for key in absent if not key.endswith("num_batches_tracked"))
    require(
        not missing,
        f"{name} lacks weights, or has them under other names or sizes: {some_names(missing, 3)}. "
        "They would be random. Save the model itself with `save_pretrained`.",
    )
    config = {key: x for key, x in model.config.to_dict().items() if not _is_incidental(key)}
    rows, columns, depth = first.shape[1:]
    spec = ModelSpec(json.dumps(config), size, mean, std, (rows, columns, depth), bgr)
    return spec, model.state_dict()


def _preparation(processor: Any, name: str, config: Any) -> tuple[Any, Any, Any, bool]:
    """Find the size, mean, deviation and order of channels from what the processor does.

    A crop would cut off the scene's edges, so whole frames are resized to the crop's size.
    """
    channels = getattr(config, "num_channels", 3)

    def processed(colours: Any) -> Any:
        """Of a picture of 2x2 colours, return the middle of each as it comes out, and the size."""
        picture = np.asarray(colours, np.uint8).repeat(SIDE // 2, 0).repeat(SIDE // 2, 1)
        image = Image.fromarray(picture if channels == 3 else picture[..., 0])
        pixels = np.asarray(processor(images=image)["pixel_values"][0], np.float64)
        rows, columns = (np.array([1, 3]) * side // 4 for side in pixels.shape[1:])
        return pixels[:, rows[:, None], columns].transpose(1, 2, 0), pixels.shape[1:]

    (black, size), (white, _) = (processed(np.full((2, 2, channels), x)) for x in (0, 255))
    std = 1 / (white - black).mean(axis=(0, 1)).clip(min=1e-9)
    mean, colours = -black[0, 0] * std, np.random.default_rng(0).integers(256, size=black.shape)
    found = (processed(colours)[0] * std + mean) * 255
    orders = [np.allclose(found, colours[..., ::step], atol=1.5) for step in (1, -1)]
    require(
        any(orders),
        f"The image processor of {name} does more than resize, order and scale the channels, so "
        "vidrep cannot give it the same pictures. Choose another model.",
    )
    return size, tuple(mean.round(6).tolist()), tuple(std.round(6).tolist()), not orders[0]


def transformers() -> Any:
    return import_extra("transformers", "pretrained", "A pretrained network")


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading would draw a bar, and list the unused head of a classifier."""
    logging = transformers().logging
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


def last_map(model: nn.Module, pixels: Tensor) -> Tensor:
    """Return [N, h, w, channels]. A transformer's class and register tokens precede its patches."""
    hidden: Tensor = model(pixel_values=pixels).last_hidden_state
    if hidden.ndim == 4:
        return hidden.permute(0, 2, 3, 1)
    rows = math.isqrt(hidden.shape[1] * pixels.shape[2] // pixels.shape[3])
    columns = rows * pixels.shape[3] // pixels.shape[2]
    return torch.unflatten(hidden[:, -rows * columns :], 1, (rows, columns))
