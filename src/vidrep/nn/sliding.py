"""Read a longer history than an encoder does, by encoding each of its steps in turn."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from vidrep.core.devices import full_precision
from vidrep.data.columns import INPUT
from vidrep.data.components import Components
from vidrep.data.observations import ObservationSpec
from vidrep.nn.encoder import FrameEncoder, Observation
from vidrep.nn.motion import Motion
from vidrep.nn.preprocess import Standardise
from vidrep.nn.training_data import TrainingData
from vidrep.nn.whitening import Whitening

VECTORS = "the encoder's vectors"  # an input that stands in for all that a frozen encoder reads
FLOOR, LEAST = 0.5, 0.02  # see `Whitening.fit`


class Sliding(FrameEncoder):
    """Gives the encoder's vectors of the latest steps side by side, then inputs that it lacks."""

    def __init__(
        self,
        encoder: FrameEncoder,
        features: int,
        observation: ObservationSpec,
        motion: bool = False,
        components: Mapping[str, Components] | None = None,
        width: int | None = None,
        whitened: bool = False,
    ) -> None:
        """With `motion`, each is given as its differences over time. Only the first `width`
        features of a vector are given."""
        super().__init__()
        self.encoder, self.observation, self._width = encoder, observation, width
        self._inner, history = encoder.observation, observation.history
        self.steps = history - self._inner.history + 1
        extra = [
            Standardise(name, size, history, (components or {}).get(INPUT + name))
            for name, size in observation.inputs.items()
            if name not in self._inner.inputs
        ]
        self.inputs: Any = nn.ModuleList(extra)
        shapes = [(self.steps, width or features), *((history, x.width) for x in extra)]
        self.whitening = Whitening(shapes[0][1]) if whitened else None
        self.motions = nn.ModuleList(Motion(*each) if motion else nn.Flatten() for each in shapes)
        self.features = sum(steps * size for steps, size in shapes)
        self.readings = self.features - shapes[0][0] * shapes[0][1]
        """How many of those are inputs."""
        stored = {VECTORS: features, **observation.inputs}
        self.from_vectors = ObservationSpec({}, stored, history)
        """What it may read instead of `observation`, where the encoder has been run before."""

    def adapt_to_data(self, data: TrainingData) -> None:
        for each in self.inputs:
            each.adapt_to_data(data.of(each.name))

    def forward(self, frames: Observation) -> Tensor:
        parts = zip(self.motions, self._parts(frames), strict=True)
        return torch.cat([motion(part) for motion, part in parts], dim=1)

    def set_jitter(self, share: float) -> None:
        """Of the vectors in training. See `Motion`."""
        if isinstance(first := self.motions[0], Motion):
            first.jitter = share

    @torch.no_grad()
    def fit_scales(self, sample: Observation) -> None:
        if self.whitening:
            self.whitening.fit(self._parts(sample)[0][:, -1], FLOOR, LEAST)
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
        vectors = vectors[..., : self._width]
        if self.whitening:
            with full_precision(vectors.device):
                vectors = self.whitening(vectors.float())
        return [vectors, *(each.unflatten(1, (history, -1)) for each in extra)]

    def _encoded(self, named: Mapping[str, Tensor]) -> Tensor:
        depth, windows = self._inner.history, {}
        for name in self._inner.names:
            steps = [named[name][:, first : first + depth] for first in range(self.steps)]
            stacked = torch.stack(steps, dim=1) if self.steps > 1 else steps[0][:, None]
            windows[name] = stacked.flatten(0, 1) if depth > 1 else stacked.flatten(0, 2)
        vectors = self.encoder(windows)
        return torch.unflatten(vectors, 0, (-1, self.steps))
