"""Encode frames of a dataset, with any per-sample noise."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.devices import has_mixed_precision, mixed_precision
from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.encoder import BATCH_VALUES, Encoder, FrameEncoder, as_tensors
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise


def noisy(
    spec: ObservationSpec, observation: Arrays, noise: Noise, generator: torch.Generator
) -> Arrays:
    """Add per-sample noise to every camera."""
    if noise == Noise():
        return observation
    frames = {name: torch.from_numpy(observation[name]) for name in spec.cameras}
    return observation | {n: corrupt(x, noise, generator).numpy() for n, x in frames.items()}


def features_on(encoder: FrameEncoder, dataset: Dataset) -> int:
    """Return the length of the vectors, or refuse a dataset that the encoder cannot read."""
    return int(
        encoder.encode(Observations(dataset, encoder.observation)[np.zeros(1, np.int64)]).shape[1]
    )


def noisy_batches(
    source: Observations, frames: NDArray[np.int64], noise: Noise, seed: int, title: str
) -> Iterator[Arrays]:
    generator, size = torch.Generator().manual_seed(seed), max(1, BATCH_VALUES // source.values)
    with progress(title, len(frames)) as advance:
        for start in range(0, len(frames), size):
            part = frames[start : start + size]
            yield noisy(source.spec, source[part], noise, generator)
            advance(len(part))


def feature_batches(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> Iterator[NDArray[np.float32]]:
    source = Observations(dataset, encoder.observation)
    for batch in noisy_batches(source, frames, noise, seed, "Encoding"):
        with in_bulk(encoder):
            features = encoder.encode(batch)
        yield features


def in_bulk(encoder: FrameEncoder) -> AbstractContextManager[object]:
    """A pretrained model is dear enough to go through a dataset in bfloat16, where that is fast."""
    if isinstance(encoder, Encoder) and encoder.spec.pretrained:
        return mixed_precision(encoder.device, has_mixed_precision(encoder.device))
    return nullcontext()


def fit_pretrained(
    encoder: Encoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise
) -> None:
    source = Observations(dataset, encoder.observation)
    for name, network in encoder.pretrained_networks.items():
        read = noisy_batches(source, frames, noise, 0, "Finding principal components")
        pixels = (as_tensors(source.spec, each, encoder.device)[name] for each in read)
        with in_bulk(encoder):
            network.fit(map(encoder.standardisers[name], pixels))


def encode_frames(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> NDArray[np.float32]:
    """Return [len(frames), D]."""
    return np.concatenate(list(feature_batches(encoder, dataset, frames, noise, seed)))
