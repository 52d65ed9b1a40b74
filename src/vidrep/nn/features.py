"""Encode frames of a dataset, with any per-sample noise."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import NDArray

from vidrep.core.devices import has_mixed_precision, mixed_precision
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.nn.encoder import Encoder, FrameEncoder
from vidrep.nn.training_data import noisy_batches
from vidrep.noise.spec import Noise


def features_on(encoder: FrameEncoder, dataset: Dataset) -> int:
    """Return the length of the vectors, or refuse a dataset that the encoder cannot read."""
    return int(
        encoder.encode(Observations(dataset, encoder.observation)[np.zeros(1, np.int64)]).shape[1]
    )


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


def encode_frames(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> NDArray[np.float32]:
    """Return [len(frames), D]."""
    return np.concatenate(list(feature_batches(encoder, dataset, frames, noise, seed)))
