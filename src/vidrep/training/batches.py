"""Windows of a dataset as tensors on a device."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.limits import BATCH_VALUES
from vidrep.core.settings import derive_seed
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import describe
from vidrep.data.splits import (
    Spans,
    at_least,
    episode_spans,
    frames_of,
    hold_out,
    split,
    with_values,
)
from vidrep.data.windows import Window, WindowSampler
from vidrep.noise.pixels import corrupt, masked, to_float
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Batch, Objective
from vidrep.training.feed import Feed

CENTRING_FRAMES, CENTRING_VALUES = 1024, 35_000_000


@dataclass(frozen=True)
class Sampling:
    noise: Noise = field(default_factory=Noise)
    mask_anchor_only: bool = False
    validation_share: float = 0.1
    shortest_episode: int = 1
    by_episode: bool = False
    hold_out: bool = False


class Batches:
    def __init__(self, feed: Feed, spans: Spans, window: Window, sampling: Sampling) -> None:
        self.feed, self.dataset, self.device = feed, feed.dataset, feed.device
        self.spans, self.sampling = spans, sampling
        self.sampler = WindowSampler(self.dataset, spans, window, sampling.by_episode)
        self.labelled: Batches | None = None

    def check_size(self, size: int) -> None:
        window, shape = self.sampler.window, self.dataset.frame_shape
        values = size * (window.frames + window.successor) * math.prod(shape)
        require(
            values <= BATCH_VALUES,
            f"A batch of {size:,} windows of {describe(shape)} frames has {values:,} values, and "
            f"the limit is {BATCH_VALUES:,}. Import at a smaller --size, or lower --batch-size.",
        )

    def some_frames(self, count: int) -> NDArray[np.int64]:
        """Return the numbers of up to `count` of the frames, without repeats."""
        return np.sort(np.random.default_rng(0).permutation(frames_of(self.spans))[:count])

    def some_pixels(self) -> torch.Tensor:
        """Return enough frames, without noise, to take their mean and deviation from."""
        size = math.prod(self.dataset.frame_shape)
        count = min(CENTRING_FRAMES, max(16, CENTRING_VALUES // size))
        return torch.from_numpy(self.dataset.frames[self.some_frames(count)])

    def expect(self, size: int, seed: int) -> None:
        """Begin to read the batch that will be drawn next."""
        self.feed.expect(self.sampler.sample(size, np.random.default_rng(seed))[0])

    def draw(self, size: int, seed: int) -> Batch:
        """Return the batch that `seed` names. Nothing else decides it, so resuming is exact."""
        batch = self._draw(size, seed)
        if self.labelled is None:
            return batch
        labelled = self.labelled.draw(max(2, size // 2), derive_seed(seed, "labelled"))
        return replace(batch, labelled=labelled)

    def _draw(self, size: int, seed: int) -> Batch:
        frames, gaps = self.sampler.sample(size, np.random.default_rng(seed))
        pixels = self.feed.take(frames)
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
        if noise.gaussian:
            pixels = corrupt(pixels, Noise(gaussian=noise.gaussian), generator)
        whole = pixels[0].clone()
        if noise.mask:
            pixels[0] = masked(whole, noise.mask, generator)
        return Batch(to_float(pixels), gap, columns, whole)


def training_and_validation(
    dataset: Dataset, objective: Objective, sampling: Sampling, device: torch.device, seed: int
) -> tuple[Batches, Batches]:
    feed = Feed(dataset, device)
    training, validation = _divided(feed, objective.window, sampling, seed)
    if window := objective.labelled_window:
        # Divided apart, so that both parts have their share of the few labelled episodes.
        training.labelled, validation.labelled = _divided(feed, window, sampling, seed)
    return training, validation


def _divided(feed: Feed, window: Window, sampling: Sampling, seed: int) -> list[Batches]:
    dataset = feed.dataset
    spans = episode_spans(dataset)
    if sampling.hold_out:
        spans = hold_out(dataset, seed)[0]
    for name in window.columns:
        spans = with_values(spans, dataset.column(name).known, window.length)
    at_least(spans, window.length, f"Import with a smaller --stride. {window.remedy}")
    spans = at_least(spans, sampling.shortest_episode, "Lower --shortest-episode.")
    shares = (1 - sampling.validation_share, sampling.validation_share)
    parts = split(spans, shares, seed, window.length)
    return [Batches(feed, part, window, sampling) for part in parts]
