"""What a module is given to fit itself to, before the first update."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.core.devices import CPU, seeded
from vidrep.core.progress import progress
from vidrep.core.settings import derive_seed
from vidrep.data.frames import Frames
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.splits import Spans, some_frames_of
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise

BATCH_VALUES = 2_500_000  # pixel values encoded at once
SAMPLE_FRAMES, SAMPLE_VALUES = 1024, 35_000_000


@dataclass(frozen=True)
class TrainingData:
    """The training episodes, as preprocessing, networks and objectives get them."""

    source: Observations
    spans: Spans
    noise: Noise = field(default_factory=Noise)
    seed: int = 0
    device: torch.device = CPU
    name: str = ""
    """The camera or input that is in view; by default the first."""
    preprocess: Callable[[Tensor], Tensor] = torch.as_tensor

    def of(self, name: str) -> "TrainingData":
        return replace(self, name=name)

    @property
    def frames(self) -> Frames:
        return self.source.camera(self.name or self.source.spec.camera)

    def some_frames(self, count: int) -> NDArray[np.int64]:
        """Return the numbers of up to `count` of the frames, without repeats."""
        return some_frames_of(self.spans, count, np.random.default_rng(0))

    def sample(self) -> Tensor:
        """Return enough stored values, without noise, to take a mean and deviation from."""
        whole = self.source.whole(self.name or self.source.spec.camera)
        count = min(SAMPLE_FRAMES, max(16, SAMPLE_VALUES // math.prod(whole.shape[1:])))
        return torch.from_numpy(whole[self.some_frames(count)])

    def batches(self, count: int, title: str) -> Iterator[Tensor]:
        """Yield `count` frames on the device, as a network gets them in training."""
        for read in noisy_batches(self.source, self.some_frames(count), self.noise, 0, title):
            yield self.preprocess(torch.from_numpy(read[self.name])).to(self.device)

    def seeded(self, purpose: str) -> AbstractContextManager[object]:
        return seeded(derive_seed(self.seed, purpose), self.device)


def noisy(
    spec: ObservationSpec, observation: Arrays, noise: Noise, generator: torch.Generator
) -> Arrays:
    """Add per-sample noise to every camera."""
    if noise == Noise():
        return observation
    frames = {name: torch.from_numpy(observation[name]) for name in spec.cameras}
    return observation | {n: corrupt(x, noise, generator).numpy() for n, x in frames.items()}


def noisy_batches(
    source: Observations, frames: NDArray[np.int64], noise: Noise, seed: int, title: str
) -> Iterator[Arrays]:
    generator, size = torch.Generator().manual_seed(seed), max(1, BATCH_VALUES // source.values)
    with progress(title, len(frames), "frames") as advance:
        for start in range(0, len(frames), size):
            part = frames[start : start + size]
            yield noisy(source.spec, source[part], noise, generator)
            advance(len(part))
