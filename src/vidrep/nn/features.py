"""Encode frames of a dataset, with any per-sample noise."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import BATCH_VALUES, FrameEncoder
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise


def feature_batches(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> Iterator[NDArray[np.float32]]:
    generator = torch.Generator().manual_seed(seed)
    size = max(1, BATCH_VALUES // math.prod(dataset.frame_shape))
    with progress("Encoding", len(frames)) as advance:
        for start in range(0, len(frames), size):
            pixels = torch.from_numpy(dataset.frames[frames[start : start + size]])
            yield encoder.encode(pixels if noise == Noise() else corrupt(pixels, noise, generator))
            advance(len(pixels))


def encode_frames(
    encoder: FrameEncoder, dataset: Dataset, frames: NDArray[np.int64], noise: Noise, seed: int
) -> NDArray[np.float32]:
    """Return [len(frames), D]."""
    return np.concatenate(list(feature_batches(encoder, dataset, frames, noise, seed)))
