"""Encoders: observations in, vectors out."""

import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.core.devices import full_precision
from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import INPUT
from vidrep.data.components import Components
from vidrep.data.dataset import Episode
from vidrep.data.geometry import Geometry, describe
from vidrep.data.observations import ANY_FRAME, ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.bottleneck import Codebook, Quantiser
from vidrep.nn.foreground import WEIGHTS
from vidrep.nn.heads import mlp
from vidrep.nn.hub import ModelSpec
from vidrep.nn.networks import find_network
from vidrep.nn.networks.base import Network
from vidrep.nn.preprocess import Preprocess, Scaling, Standardise
from vidrep.nn.pretrained import Pretrained
from vidrep.nn.training_data import BATCH_VALUES, TrainingData
from vidrep.nn.whitening import Whitening
from vidrep.noise.pixels import to_float

# What users may give. `ObservationSpec.named` makes it a mapping, as it is everywhere else.
Observation = Tensor | Mapping[str, Tensor]
PREPROCESSING = {"unmasked": "vidrep.pixel_art.unmask:Unmasking"}  # where it is not `Preprocess`


class FrameEncoder(nn.Module):
    """Maps observations to vectors [N, D]. Frames are uint8, or floats from 0 to 1."""

    frozen = False
    observation: ObservationSpec = ANY_FRAME
    labels_used: Mapping[str, int] = {}
    """The labels that it learnt from, on which it must not be judged. See `data/label_use.py`."""
    run: Path | None = None
    """The folder that it was loaded from."""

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
        spec = self.observation
        if isinstance(frames, Episode):
            source, numbers = Observations(frames._dataset, spec), np.array(frames._span)
            parts = np.array_split(numbers, -(-len(numbers) * source.values // BATCH_VALUES))
            return np.concatenate([self.encode(source[part]) for part in parts if len(part)])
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
            vectors.append(self(batch).float().cpu().numpy())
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
    """Dim by `LearntMask`, which also goes by shape, instead."""
    pretrained: ModelSpec | None = None
    code: dict[str, str] | None = None
    """The hashes of the files of a user's network."""
    components: dict[str, Components] = field(default_factory=dict)
    """Of the inputs, by column."""

    @property
    def dimming(self) -> str | None:
        """As `--dim` names it."""
        return ("mask" if self.learnt_mask else "colours") if self.foreground else None

    def preprocessing(self, geometry: Geometry) -> Preprocess:
        weights = WEIGHTS[self.dimming](geometry.shape) if self.dimming else None
        cls = (
            resolve_name(PREPROCESSING[self.scaling])
            if self.scaling in PREPROCESSING
            else Preprocess
        )
        return cls(geometry, self.scaling, self.observation.history, weights)


class Encoder(FrameEncoder):
    """Preprocessing and a network for each camera, an optional VQ bottleneck, and whitening.

    `branches` has them by name. The weights are stored under other attributes, of which
    `preprocess` and `network` are those of the first camera.
    """

    _tuning = False

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec, self.features, self.observation = spec, spec.features, spec.observation
        history = spec.observation.history
        cls = Pretrained if spec.pretrained else find_network(spec.architecture)
        cls.check_observation_spec(spec.observation, spec.scaling)
        network: Any = partial(cls, spec.pretrained, history) if spec.pretrained else cls
        self.preprocess, *others = map(spec.preprocessing, spec.observation.cameras.values())
        self.network = network(self.preprocess.shape, spec.features)
        self.other_preprocessing = nn.ModuleList(others)
        self.other_networks = nn.ModuleList(network(each.shape, spec.features) for each in others)
        inputs = [
            Standardise(name, size, history, spec.components.get(INPUT + name))
            for name, size in spec.observation.inputs.items()
        ]
        self.input_scaling = nn.ModuleList(inputs)
        self.other_networks.extend(
            nn.Sequential(mlp(history * x.width, 256, spec.features), nn.LayerNorm(spec.features))
            for x in inputs
        )
        joined = len(spec.observation.names) * spec.features
        self.fuse = nn.Linear(joined, spec.features) if self.other_networks else None
        self.quantiser = Quantiser(spec.features, spec.codebook) if spec.codebook else None
        self.whitening = Whitening(spec.features)

    @property
    def device(self) -> torch.device:
        return self.whitening.mean.device

    @property
    def branches(self) -> dict[str, tuple[Any, Any]]:
        """The preprocessing and the network of each camera and input."""
        preprocessing = [self.preprocess, *self.other_preprocessing, *self.input_scaling]
        pairs = zip(preprocessing, [self.network, *self.other_networks], strict=True)
        return dict(zip(self.observation.names, pairs, strict=True))

    def adapt_to_data(self, data: TrainingData) -> None:
        with data.seeded("components"):
            for name, (preprocess, network) in self.branches.items():
                preprocess.adapt_to_data(data.of(name))
                if isinstance(network, Network):
                    network.adapt_to_data(replace(data, name=name, preprocess=preprocess))

    def for_tuning(self) -> "Encoder":
        """Return a copy whose networks learn, and whose vectors begin as this one's are."""
        tuned = copy.deepcopy(self).requires_grad_()
        tuned.frozen, tuned._tuning = False, True
        for preprocess, _ in tuned.branches.values():
            preprocess.requires_grad_(False)
        return tuned

    def features_for(self, shape: Sequence[int]) -> int:
        self.preprocess.check(shape)
        return self.features

    def forward(self, observation: Observation) -> Tensor:
        return self.joined(self.parts(self.observation.named(observation)))

    def local(self, observation: Observation) -> Tensor:
        """Return the first camera's features at each location: [N, locations, channels]."""
        maps: list[Tensor] = self.network.maps(self.preprocess(self.observation.named(observation)))
        return maps[-1].flatten(1, 2)

    def with_local(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """Return the vectors and the local features, from one pass."""
        named = self.observation.named(observation)
        maps = self.network.maps(self.preprocess(named.pop(self.observation.camera)))
        parts = [self.network.summarise(maps), *self.parts(named)]
        return self.joined(parts), maps[-1].flatten(1, 2)

    def parts(self, named: Mapping[str, Tensor]) -> list[Tensor]:
        """Return the features of each branch, from which `joined` makes the vectors."""
        branches = self.branches
        return [branches[name][1](branches[name][0](each)) for name, each in named.items()]

    def joined(self, parts: list[Tensor]) -> Tensor:
        features: Tensor = parts[0] if self.fuse is None else self.fuse(torch.cat(parts, dim=1))
        if self.quantiser is not None:
            features = self.quantiser(features)
        if self.training and self._tuning:
            with full_precision(features.device):
                return self.whitening.forward(features.float())
        # Whitening is fitted after pretraining, and until then is the identity.
        return features if self.training else self.whitening(features)


class ModuleEncoder(FrameEncoder):
    """A frozen copy of a user's module."""

    def __init__(self, module: nn.Module, channels_last: bool = False) -> None:
        super().__init__()
        self.module, self.channels_last = copy.deepcopy(module), channels_last
        self.freeze()

    def forward(self, observation: Observation) -> Tensor:
        [frames] = self.observation.named(observation).values()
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
