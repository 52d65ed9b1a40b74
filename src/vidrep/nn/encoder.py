"""Encoders: observations in, vectors out."""

import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.core.errors import VidrepError, require
from vidrep.data.dataset import Episode
from vidrep.data.geometry import Geometry, describe
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.backbones import find_network
from vidrep.nn.backbones.tallies import Tallies
from vidrep.nn.bottleneck import Codebook, Quantiser
from vidrep.nn.foreground import Foreground
from vidrep.nn.heads import mlp
from vidrep.nn.preprocess import Preprocess, Scaling, Standardise
from vidrep.nn.pretrained import ModelSpec, Pretrained
from vidrep.nn.shared_colours import SharedColours
from vidrep.nn.whitening import Whitening
from vidrep.noise.pixels import to_float

BATCH_VALUES = 2_500_000  # pixel values encoded at once
Observation = Tensor | Mapping[str, Tensor]


class FrameEncoder(nn.Module):
    """Maps observations to vectors [N, D]. Frames are uint8, or floats from 0 to 1."""

    frozen = False
    observation: ObservationSpec | None = None
    """What it reads. None means single frames [N, H, W, C], of whatever size it can take."""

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
        """Encode in batches, to [N, D]: an episode, frames [N, H, W, C], or a mapping by name.

        Where the encoder reads a history, each array has that axis after the first.
        """
        if isinstance(frames, Episode):
            source, numbers = (
                Observations(frames._dataset, self.observation),
                np.array(frames._span),
            )
            parts = np.array_split(numbers, -(-len(numbers) * source.values // BATCH_VALUES))
            return np.concatenate([self.encode(source[part]) for part in parts if len(part)])
        spec = self.observation or ObservationSpec.of_frames(Geometry((0, 0, 0)))
        if self.observation is None and isinstance(frames, Mapping) and len(frames) == 1:
            [frames] = frames.values()
        given = {
            n: x if hasattr(x, "shape") else np.asarray(x) for n, x in spec.named(frames).items()
        }
        first = given[spec.camera]
        require(
            len(first.shape) in (4, 5),
            f"encode takes frames [N, H, W, C], and these have shape {tuple(first.shape)}. "
            "For one frame use frame[None]; for grey frames add a last axis.",
        )
        if not len(first):
            blank = {name: np.zeros((1, *x.shape[1:]), np.uint8) for name, x in given.items()}
            return self.encode(blank)[:0]
        values = sum(math.prod(each.shape[1:]) for each in given.values())
        size, device, vectors = max(1, BATCH_VALUES // values), self.device, []
        for start in range(0, len(first), size):
            batch = as_tensors(spec, {n: x[start : start + size] for n, x in given.items()}, device)
            vectors.append(
                self(batch if len(batch) > 1 else batch[spec.camera]).float().cpu().numpy()
            )
        return np.concatenate(vectors)

    def fingerprint(self) -> str:
        return fingerprint(self)


@dataclass(frozen=True)
class EncoderSpec:
    """All that is needed to rebuild an encoder, apart from its weights."""

    observation: ObservationSpec
    features: int
    codebook: Codebook | None = None
    architecture: str = "small"
    scaling: Scaling = "centred"
    foreground: bool = False
    """Dim the colours that the training episodes do not share."""
    learnt_mask: bool = False
    """Dim by `Foreground`, which also goes by shape, instead."""
    pretrained: ModelSpec | None = None

    def dimmer(self, geometry: Geometry) -> nn.Module | None:
        if not self.foreground:
            return None
        return Foreground(geometry.shape) if self.learnt_mask else SharedColours(geometry.shape[2])


class Encoder(FrameEncoder):
    """Preprocessing and a network for each camera, an optional VQ bottleneck, and whitening.

    `preprocess` and `network` are those of the first camera.
    """

    observation: ObservationSpec

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec, self.features, self.observation = spec, spec.features, spec.observation
        history = spec.observation.history
        network = (
            partial(Pretrained, spec.pretrained, history)
            if spec.pretrained
            else find_network(spec.architecture)
        )
        require(
            network is not Tallies
            or (spec.scaling, history, len(spec.observation.names)) == ("raw", 1, 1),
            "The tallies network reads one raw frame of one camera. Use it in `pretrain`, with "
            "--preset sprites and without --inputs, --history, --vector or a second --camera.",
        )
        self.preprocess, *others = (
            Preprocess(geometry, spec.scaling, history, spec.dimmer(geometry))
            for geometry in spec.observation.cameras.values()
        )
        self.network = network(self.preprocess.shape, spec.features)
        self.other_preprocessing = nn.ModuleList(others)
        self.other_networks = nn.ModuleList(network(each.shape, spec.features) for each in others)
        inputs = [
            Standardise(name, size, history) for name, size in spec.observation.inputs.items()
        ]
        self.input_scaling = nn.ModuleList(inputs)
        self.other_networks.extend(
            nn.Sequential(mlp(history * each.size, 256, spec.features), nn.LayerNorm(spec.features))
            for each in inputs
        )
        joined = len(spec.observation.names) * spec.features
        self.fuse = nn.Linear(joined, spec.features) if self.other_networks else None
        self.quantiser = Quantiser(spec.features, spec.codebook) if spec.codebook else None
        self.whitening = Whitening(spec.features)

    @property
    def device(self) -> torch.device:
        return self.whitening.mean.device

    @property
    def standardisers(self) -> dict[str, Preprocess | Standardise]:
        """What prepares each camera and input, by its name."""
        modules: list[Any] = [self.preprocess, *self.other_preprocessing, *self.input_scaling]
        return dict(zip(self.observation.names, modules, strict=True))

    @property
    def pretrained_networks(self) -> dict[str, Pretrained]:
        """By camera."""
        networks = zip(self.observation.names, [self.network, *self.other_networks], strict=True)
        return {name: each for name, each in networks if isinstance(each, Pretrained)}

    def features_for(self, shape: Sequence[int]) -> int:
        self.preprocess.check(shape)
        return self.features

    def forward(self, frames: Observation) -> Tensor:
        named = self.observation.named(frames)
        return self._joined(self.network(self.preprocess(named[self.observation.camera])), named)

    def local(self, frames: Observation) -> Tensor:
        """Return the first camera's features at each location: [N, locations, channels]."""
        first = self.observation.named(frames)[self.observation.camera]
        return self.network.maps(self.preprocess(first))[-1].flatten(1, 2)

    def with_local(self, frames: Observation) -> tuple[Tensor, Tensor]:
        """Return the vectors and the local features, from one pass."""
        named = self.observation.named(frames)
        maps = self.network.maps(self.preprocess(named[self.observation.camera]))
        return self._joined(self.network.summarise(maps), named), maps[-1].flatten(1, 2)

    def _joined(self, features: Tensor, named: Mapping[str, Tensor]) -> Tensor:
        if self.fuse is not None:
            others = zip(list(self.standardisers.items())[1:], self.other_networks, strict=True)
            parts = [network(prepare(named[name])) for (name, prepare), network in others]
            features = self.fuse(torch.cat([features, *parts], dim=1))
        if self.quantiser is not None:
            features = self.quantiser(features)
        # Whitening is fitted after training, and until then is the identity.
        return features if self.training else self.whitening(features)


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
            isinstance(output, Tensor) and output.ndim > 1 and output.shape[0] == frames.shape[0],
            "Your module must return one tensor, with a row a frame. Wrap it in one that does.",
        )
        return torch.flatten(output, 1)


def wrap_module(module: nn.Module, *, channels_last: bool = False) -> FrameEncoder:
    """Make an encoder of a module that takes floats from 0 to 1, [N, C, H, W] by default."""
    return ModuleEncoder(module, channels_last)


def fingerprint(module: nn.Module) -> str:
    return weights_hash(module.state_dict())


def weights_hash(weights: Mapping[str, Tensor]) -> str:
    summed = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        summed.update(name.encode() + tensor.cpu().float().contiguous().numpy().tobytes())
    return summed.hexdigest()[:16]


def as_tensors(
    spec: ObservationSpec, arrays: Mapping[str, Any], device: torch.device
) -> dict[str, Tensor]:
    tensors = {
        n: x if isinstance(x, Tensor) else torch.from_numpy(np.require(x, None, ["C", "W", "E"]))
        for n, x in arrays.items()
    }
    return {
        n: (_pixels(x) if n in spec.cameras else x.float()).to(device) for n, x in tensors.items()
    }


def _pixels(batch: Tensor) -> Tensor:
    # Gaussian noise takes floats a little past 1; frames from 0 to 255 go far past it.
    require(
        batch.dtype == torch.uint8 or (batch.is_floating_point() and batch.max() <= 16),
        f"Frames must be uint8, or floats from 0 to 1, and these {batch.dtype} frames are "
        "neither. Convert them to uint8.",
    )
    return batch.float() if batch.dtype == torch.float64 else batch
