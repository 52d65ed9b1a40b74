"""Windows of a dataset as tensors on a device."""

import math

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, episode_spans, frames_of, split, with_values
from vidrep.data.windows import Window, WindowSampler
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Batch

CENTRING_VALUES = 10_000_000
SHARES = (0.9, 0.1)  # training, validation


class Batches:
    def __init__(
        self, dataset: Dataset, spans: Spans, window: Window, noise: Noise, device: torch.device
    ) -> None:
        self.dataset, self.spans, self.noise, self.device = dataset, spans, noise, device
        self.sampler = WindowSampler(dataset, spans, window)

    def some_frames(self, count: int) -> NDArray[np.int64]:
        """Return the numbers of up to `count` of the frames, without repeats."""
        return np.sort(np.random.default_rng(0).permutation(frames_of(self.spans))[:count])

    def some_pixels(self) -> torch.Tensor:
        """Return enough frames, without noise, to take their mean and deviation from."""
        count = max(64, CENTRING_VALUES // math.prod(self.dataset.frame_shape))
        return torch.from_numpy(self.dataset.frames[self.some_frames(count)])

    def draw(self, size: int, seed: int) -> Batch:
        """Return the batch that `seed` names. Nothing else decides it, so resuming is exact."""
        frames, gaps = self.sampler.sample(size, np.random.default_rng(seed))
        pixels = torch.from_numpy(self.dataset.frames[frames]).to(self.device)
        columns = {}
        for name in self.sampler.window.columns:
            values = torch.from_numpy(self.dataset.column(name).values[frames[0]])
            columns[name] = (values.float() if values.is_floating_point() else values).to(
                self.device
            )
        generator = torch.Generator(self.device).manual_seed(seed)
        gap = torch.from_numpy(gaps).to(self.device)
        return Batch(corrupt(pixels, self.noise, generator), gap, columns)


def training_and_validation(
    dataset: Dataset, window: Window, noise: Noise, device: torch.device, seed: int
) -> tuple[Batches, Batches]:
    spans = episode_spans(dataset)
    for name in window.columns:
        spans = with_values(spans, dataset.column(name).known)
    longest = int((spans[:, 1] - spans[:, 0]).max())
    require(
        longest >= window.length,
        f"The episodes of {dataset.path} are too short: a gap of {window.gap[1]} needs "
        f"{window.length} frames, and the longest has {longest}. Lower the gap with --set gap=N, "
        "or import with a smaller --stride.",
    )
    training, validation = split(spans, SHARES, seed, window.length)
    return (
        Batches(dataset, training, window, noise, device),
        Batches(dataset, validation, window, noise, device),
    )
