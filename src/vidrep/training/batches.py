"""Windows of a dataset as tensors on a device."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.core import ranks
from vidrep.core.errors import require
from vidrep.core.limits import BATCH_VALUES
from vidrep.core.settings import derive_seed
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.data.splits import (
    Spans,
    at_least,
    episode_spans,
    hold_out,
    split,
    with_values,
)
from vidrep.data.windows import Window, WindowSampler, chunk_rows
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import corrupt, masked, shifted, to_float
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Batch, Objective
from vidrep.training.feed import Feed


@dataclass(frozen=True)
class Sampling:
    noise: Noise = field(default_factory=Noise)
    mask_anchor_only: bool = False
    validation_share: float = 0.1
    shortest_episode: int = 1
    by_episode: bool = False
    hold_out: bool = False
    keep_uint8: bool = False
    shift: int = 0
    """Move each sample's frames, all alike, by up to this many pixels each way."""
    within: Spans | None = None
    """The only frames that may be used; by default all."""


class Batches:
    def __init__(self, feed: Feed, spans: Spans, window: Window, sampling: Sampling) -> None:
        self.feed, self.dataset, self.device = feed, feed.dataset, feed.device
        self.spans, self.sampling = spans, sampling
        self.sampler = WindowSampler(self.dataset, spans, window, sampling.by_episode)
        self.labelled: Batches | None = None

    def check_size(self, size: int) -> None:
        window, source = self.sampler.window, self.feed.source
        values = size * (window.frames + window.successor) * source.values
        require(
            values <= BATCH_VALUES,
            f"A batch of {size:,} windows of {source.spec.describe()} has {values:,} values, and "
            f"the limit is {BATCH_VALUES:,}. Import at a smaller --size, or lower --batch-size.",
        )

    def data(self, seed: int = 0) -> TrainingData:
        return TrainingData(self.feed.source, self.spans, self.sampling.noise, seed, self.device)

    def expect(self, size: int, seed: int) -> None:
        """Begin to read the batch that will be drawn next."""
        if self.feed.decompresses:
            self.feed.expect(self._sample(size, seed)[0])

    def draw(self, size: int, seed: int) -> Batch:
        """Return the batch that `seed` names. Nothing else decides it, so resuming is exact."""
        batch = self._draw(size, seed)
        if self.labelled is None:
            return batch
        labelled = self.labelled.draw(max(2, size // 2), derive_seed(seed, "labelled"))
        return replace(batch, labelled=labelled)

    def _sample(self, size: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        frames, gaps = self.sampler.sample(size, np.random.default_rng(seed))
        return frames[:, ranks.own_rows(size)], gaps[ranks.own_rows(size)]

    def _draw(self, size: int, seed: int) -> Batch:
        frames, gaps = self._sample(size, seed)
        read, spec = self.feed.take(frames), self.feed.source.spec
        columns = {name: self._column(name, frames[0]) for name in self.sampler.window.columns}
        generator, whole = torch.Generator(self.device).manual_seed(seed), {}
        for name in spec.cameras:
            pixels, rows = read[name], slice(None)
            if self.sampling.shift or self.sampling.noise != Noise():
                # In its place in the whole batch, a sample gets the same draws on any rank.
                pixels, rows = ranks.among_zeros(pixels, size, 1), ranks.own_rows(size)
            if self.sampling.shift:
                pixels = shifted(pixels, self.sampling.shift, seed)
            pixels, unmasked = self._noisy(pixels, generator)
            read[name], whole[name] = pixels[:, rows], None if unmasked is None else unmasked[rows]
        gap = torch.from_numpy(gaps).to(self.device)
        return Batch(read, gap, columns, whole.get(spec.camera))

    def _noisy(self, pixels: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor | None]:
        """Return a window's noisy frames and, if only the anchor is masked, that without masks."""
        noise = self.sampling.noise
        if self.sampling.keep_uint8 and noise == Noise():
            return pixels, None
        if not self.sampling.mask_anchor_only:
            return corrupt(pixels, noise, generator), None
        if noise.gaussian:
            pixels = corrupt(pixels, Noise(gaussian=noise.gaussian), generator)
        whole = pixels[0].clone()
        if noise.mask:
            pixels[0] = masked(whole, noise.mask, generator)
        return to_float(pixels), whole

    def _column(self, name: str, rows: NDArray[np.int64]) -> Tensor:
        column, chunk = self.dataset.column(name), self.sampler.window.chunk
        if chunk:
            rows = chunk_rows(self.spans, column.known, rows, chunk)
        values = torch.from_numpy(column.values[rows])
        return (values.float() if values.is_floating_point() else values).to(self.device)


def training_and_validation(
    source: Observations, objective: Objective, sampling: Sampling, device: torch.device, seed: int
) -> tuple[Batches, Batches]:
    feed = Feed(Observations(source.dataset, source.spec, objective.window.lead), device)

    def batches(window: Window) -> list[Batches]:
        parts = divided(source.dataset, window, sampling, seed)
        return [Batches(feed, part, window, sampling) for part in parts]

    training, validation = batches(objective.window)
    if window := objective.labelled_window:
        # Divided apart, so that both parts have their share of the few labelled episodes.
        training.labelled, validation.labelled = batches(window)
    return training, validation


def divided(dataset: Dataset, window: Window, sampling: Sampling, seed: int) -> list[Spans]:
    """Return the spans for training and those for validation."""
    spans = hold_out(dataset, seed)[0] if sampling.hold_out else episode_spans(dataset)
    spans = spans if sampling.within is None else sampling.within
    for name in window.columns:
        spans = with_values(spans, dataset.column(name).known, window.length)
    at_least(spans, window.length, f"Import with a smaller --stride. {window.remedy}")
    spans = at_least(spans, sampling.shortest_episode, "Lower --shortest-episode.")
    shares = (1 - sampling.validation_share, sampling.validation_share)
    return split(spans, shares, seed, window.length)
