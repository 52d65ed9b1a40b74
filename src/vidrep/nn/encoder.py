"""Encoders: frames in, vectors out."""

import copy
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.core.errors import VidrepError, require
from vidrep.data.geometry import Geometry, describe
from vidrep.nn.bottleneck import Codebook, Quantiser
from vidrep.nn.networks import NETWORKS, Architecture
from vidrep.nn.preprocess import Inputs, Preprocess
from vidrep.nn.whitening import Whitening
from vidrep.noise.pixels import to_float

BATCH_VALUES = 2_500_000  # pixel values encoded at once


class FrameEncoder(nn.Module):
    """Maps uint8 frames [N, H, W, C], or floats from 0 to 1, to vectors [N, D]."""

    frozen = False

    def freeze(self) -> Self:
        """Fix the weights, and stay in evaluation mode whatever a parent module is told."""
        self.frozen = True
        return self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    @property
    def device(self) -> torch.device:
        return next((each.device for each in self.state_dict().values()), torch.device("cpu"))

    def features_for(self, shape: Sequence[int]) -> int:
        """Return D for frames of `shape`, or refuse such frames."""
        return int(self.encode(np.zeros((1, *shape), np.uint8)).shape[1])

    @torch.no_grad()
    def encode(self, frames: Any) -> NDArray[np.float32]:
        """Encode an array, tensor or episode's frames [N, H, W, C] in batches, to [N, D]."""
        frames = frames if hasattr(frames, "shape") else np.asarray(frames)
        require(
            len(frames.shape) == 4,
            f"encode takes frames [N, H, W, C], and these have shape {tuple(frames.shape)}. "
            "For one frame use frame[None]; for grey frames add a last axis.",
        )
        if not len(frames):
            return np.zeros((0, self.features_for(frames.shape[1:])), np.float32)
        size, device = max(1, BATCH_VALUES // math.prod(frames.shape[1:])), self.device
        batches = (_pixels(frames[start : start + size]) for start in range(0, len(frames), size))
        return np.concatenate([self(batch.to(device)).float().cpu().numpy() for batch in batches])

    def fingerprint(self) -> str:
        return fingerprint(self)


@dataclass(frozen=True)
class EncoderSpec:
    """All that is needed to rebuild an encoder, apart from its weights."""

    geometry: Geometry
    features: int
    codebook: Codebook | None = None
    architecture: Architecture = "small"
    inputs: Inputs = "centred"


class Encoder(FrameEncoder):
    """Preprocessing, a convolutional network, an optional VQ bottleneck, and whitening."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        self.features = spec.features
        self.preprocess = Preprocess(spec.geometry, spec.inputs)
        self.network = NETWORKS[spec.architecture](spec.geometry.shape, spec.features)
        self.quantiser = Quantiser(spec.features, spec.codebook) if spec.codebook else None
        self.whitening = Whitening(spec.features)

    @property
    def device(self) -> torch.device:
        return self.whitening.mean.device

    def forward(self, frames: Tensor) -> Tensor:
        return self.with_local(frames)[0]

    def local(self, frames: Tensor) -> Tensor:
        """Return the features at each location of the feature map: [N, locations, channels]."""
        return self.network.maps(self.preprocess(frames))[-1].flatten(1, 2)

    def with_local(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vectors and the local features, from one pass."""
        maps = self.network.maps(self.preprocess(frames))
        features = self.network.summarise(maps)
        if self.quantiser is not None:
            features = self.quantiser(features)
        # Whitening is fitted after training, and until then is the identity.
        return features if self.training else self.whitening(features), maps[-1].flatten(1, 2)


class ModuleEncoder(FrameEncoder):
    """A frozen copy of a user's module."""

    def __init__(self, module: nn.Module, channels_last: bool = False) -> None:
        super().__init__()
        self.module, self.channels_last = copy.deepcopy(module), channels_last
        self.freeze()

    def forward(self, frames: Tensor) -> Tensor:
        pixels = to_float(frames)
        try:
            output = self.module(
                pixels if self.channels_last else pixels.permute(0, 3, 1, 2).contiguous()
            )
        except (RuntimeError, AssertionError, ValueError) as error:
            layout = "[N, H, W, C]" if self.channels_last else "[N, C, H, W]"
            raise VidrepError(
                f"Your module failed on {describe(frames.shape[1:])} frames, given as floats "
                f"{layout} from 0 to 1: {error}. To change the layout, pass "
                f"vidrep.wrap_module(module, channels_last={not self.channels_last})."
            ) from error
        require(
            isinstance(output, Tensor) and output.ndim > 1 and len(output) == len(frames),
            "Your module must return one tensor, with a row a frame. Wrap it in one that does.",
        )
        return torch.flatten(output, 1)


def wrap_module(module: nn.Module, *, channels_last: bool = False) -> FrameEncoder:
    """Make an encoder of a module that takes floats from 0 to 1, [N, C, H, W] by default."""
    return ModuleEncoder(module, channels_last)


def fingerprint(module: nn.Module) -> str:
    """Return a short hash of a module's weights."""
    summed = hashlib.sha256()
    for name, tensor in sorted(module.state_dict().items()):
        summed.update(name.encode() + tensor.cpu().float().contiguous().numpy().tobytes())
    return summed.hexdigest()[:16]


def _pixels(frames: Any) -> Tensor:
    batch = frames if isinstance(frames, Tensor) else torch.from_numpy(np.array(frames))
    # Gaussian noise takes floats a little past 1; frames from 0 to 255 go far past it.
    require(
        batch.dtype == torch.uint8 or (batch.is_floating_point() and batch.max() <= 16),
        f"Frames must be uint8, or floats from 0 to 1, and these {batch.dtype} frames are "
        "neither. Convert them to uint8.",
    )
    return batch.float() if batch.dtype == torch.float64 else batch
