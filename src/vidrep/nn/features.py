"""Encode frames of a dataset, with any per-sample noise."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.encoder import BATCH_VALUES, FrameEncoder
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
    return map(encoder.encode, noisy_batches(source, frames, noise, seed, "Encoding"))


def encode_frames(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> NDArray[np.float32]:
    """Return [len(frames), D]."""
    return np.concatenate(list(feature_batches(encoder, dataset, frames, noise, seed)))
