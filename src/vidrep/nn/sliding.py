"""Read a longer history than an encoder does, by encoding each of its steps in turn."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from vidrep.data.observations import ObservationSpec
from vidrep.nn.encoder import FrameEncoder, Observation
from vidrep.nn.preprocess import Standardise


class Sliding(FrameEncoder):
    """Gives the encoder's vectors of the latest steps side by side, then inputs that it lacks."""

    observation: ObservationSpec

    def __init__(self, encoder: FrameEncoder, features: int, observation: ObservationSpec) -> None:
        super().__init__()
        self.encoder, self.observation = encoder, observation
        self._inner = encoder.observation or replace(observation, inputs={}, history=1)
        self.steps = observation.history - self._inner.history + 1
        extra = {n: size for n, size in observation.inputs.items() if n not in self._inner.inputs}
        self.inputs = nn.ModuleList(
            Standardise(n, x, observation.history) for n, x in extra.items()
        )
        self.features = self.steps * features + observation.history * sum(extra.values())

    @property
    def standardisers(self) -> dict[str, Standardise]:
        return {each.name: each for each in self.inputs if isinstance(each, Standardise)}

    def forward(self, frames: Observation) -> Tensor:
        named = self.observation.named(frames)
        if named[self.observation.camera].ndim == 4:
            named = {name: each[:, None] for name, each in named.items()}
        depth, windows = self._inner.history, {}
        for name in self._inner.names:
            steps = [named[name][:, first : first + depth] for first in range(self.steps)]
            stacked = (torch.stack(steps, dim=1) if self.steps > 1 else steps[0][:, None]).flatten(
                0, 1
            )
            windows[name] = stacked if depth > 1 else stacked[:, 0]
        vectors = self.encoder(windows if len(windows) > 1 else windows[self._inner.camera])
        extra = [prepare(named[name]) for name, prepare in self.standardisers.items()]
        return torch.cat([vectors.unflatten(0, (-1, self.steps)).flatten(1), *extra], dim=1)
