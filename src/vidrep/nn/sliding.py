"""Read a longer history than an encoder does, by encoding each of its steps in turn."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from vidrep.data.observations import ObservationSpec
from vidrep.nn.encoder import FrameEncoder, Observation
from vidrep.nn.motion import Motion
from vidrep.nn.preprocess import Standardise
from vidrep.nn.training_data import TrainingData

VECTORS = "the encoder's vectors"  # an input that stands in for all that a frozen encoder reads


class Sliding(FrameEncoder):
    """Gives the encoder's vectors of the latest steps side by side, then inputs that it lacks."""

    def __init__(
        self,
        encoder: FrameEncoder,
        features: int,
        observation: ObservationSpec,
        motion: bool = False,
        jitter: float = 0,
    ) -> None:
        """With `motion`, each is given as its differences over time. See `Motion` for `jitter`."""
        super().__init__()
        self.encoder, self.observation = encoder, observation
        self._inner = encoder.observation
        self.steps = observation.history - self._inner.history + 1
        extra = {n: size for n, size in observation.inputs.items() if n not in self._inner.inputs}
        self.inputs: Any = nn.ModuleList(
            Standardise(n, x, observation.history) for n, x in extra.items()
        )
        shapes = [(self.steps, features), *((observation.history, x) for x in extra.values())]
        self.motions = nn.ModuleList(
            Motion(steps, size, jitter) if motion else nn.Flatten() for steps, size in shapes
        )
        self.features = sum(steps * size for steps, size in shapes)
        self.from_vectors = ObservationSpec({}, {VECTORS: features, **extra}, observation.history)
        """What it may read instead of `observation`, where the encoder has been run before."""

    def adapt_to_data(self, data: TrainingData) -> None:
        for each in self.inputs:
            each.adapt_to_data(data.of(each.name))

    def forward(self, frames: Observation) -> Tensor:
        parts = zip(self.motions, self._parts(frames), strict=True)
        return torch.cat([motion(part) for motion, part in parts], dim=1)

    @torch.no_grad()
    def fit_motions(self, sample: Observation) -> None:
        for motion, part in zip(self.motions, self._parts(sample), strict=True):
            if isinstance(motion, Motion):
                motion.fit(part)

    def _parts(self, frames: Observation) -> list[Tensor]:
        """Return the vectors and then each further input, all [N, steps, size]."""
        history = self.observation.history
        if isinstance(frames, Mapping) and VECTORS in frames:
            named = dict(frames)
            vectors = named[VECTORS].flatten(1).unflatten(1, (history, -1))[:, -self.steps :]
        else:
            named = self.observation.named(frames)
            if named[self.observation.camera].ndim == 4:
                named = {name: each[:, None] for name, each in named.items()}
            vectors = self._encoded(named)
        extra = (each(named[each.name]) for each in self.inputs)
        return [vectors, *(each.unflatten(1, (history, -1)) for each in extra)]

    def _encoded(self, named: Mapping[str, Tensor]) -> Tensor:
        depth, windows = self._inner.history, {}
        for name in self._inner.names:
            steps = [named[name][:, first : first + depth] for first in range(self.steps)]
            stacked = torch.stack(steps, dim=1) if self.steps > 1 else steps[0][:, None]
            windows[name] = stacked.flatten(0, 1) if depth > 1 else stacked.flatten(0, 2)
        vectors = self.encoder(windows)
        return torch.unflatten(vectors, 0, (-1, self.steps))
