"""Windows of a dataset as tensors on a device."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, at_least, episode_spans, frames_of, split, with_values
from vidrep.data.windows import Window, WindowSampler
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Batch

CENTRING_FRAMES, CENTRING_VALUES = 1024, 35_000_000


@dataclass(frozen=True)
class Sampling:
    noise: Noise = field(default_factory=Noise)
    mask_anchor_only: bool = False
    validation_share: float = 0.1
    shortest_episode: int = 1
    by_episode: bool = False


class Batches:
    def __init__(
        self,
        dataset: Dataset,
        spans: Spans,
        window: Window,
        sampling: Sampling,
        device: torch.device,
    ) -> None:
        self.dataset, self.spans, self.sampling, self.device = dataset, spans, sampling, device
        self.sampler = WindowSampler(dataset, spans, window, sampling.by_episode)

    def some_frames(self, count: int) -> NDArray[np.int64]:
        """Return the numbers of up to `count` of the frames, without repeats."""
        return np.sort(np.random.default_rng(0).permutation(frames_of(self.spans))[:count])

    def some_pixels(self) -> torch.Tensor:
        """Return enough frames, without noise, to take their mean and deviation from."""
        size = math.prod(self.dataset.frame_shape)
        count = min(CENTRING_FRAMES, max(16, CENTRING_VALUES // size))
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
        noise = self.sampling.noise
        if not self.sampling.mask_anchor_only:
            return Batch(corrupt(pixels, noise, generator), gap, columns)
        pixels = corrupt(pixels, Noise(gaussian=noise.gaussian), generator)
        pixels[0] = corrupt(pixels[0], Noise(mask=noise.mask), generator)
        return Batch(pixels, gap, columns)


def training_and_validation(
    dataset: Dataset, window: Window, sampling: Sampling, device: torch.device, seed: int
) -> tuple[Batches, Batches]:
    spans = episode_spans(dataset)
    for name in window.columns:
        spans = with_values(spans, dataset.column(name).known)
    at_least(
        spans, window.length, "Lower the gap with --set gap=N, or import with a smaller --stride."
    )
    spans = at_least(spans, sampling.shortest_episode, "Lower --shortest-episode.")
    shares = (1 - sampling.validation_share, sampling.validation_share)
    training, validation = (
        Batches(dataset, part, window, sampling, device)
        for part in split(spans, shares, seed, window.length)
    )
    return training, validation
