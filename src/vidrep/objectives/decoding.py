"""What the objectives that predict an observation share: a decoder for each camera and input."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.core.progress import say
from vidrep.data.geometry import Shape
from vidrep.nn.encoder import Encoder, Observation
from vidrep.nn.foreground.targets import KeptPixels
from vidrep.nn.heads import Decoder, mlp
from vidrep.nn.preprocess import Preprocess
from vidrep.nn.training_data import TrainingData
from vidrep.objectives.base import Objective


@dataclass(frozen=True)
class ForegroundOption:
    foreground: bool | None = None
    """Predict only what the recordings share, as the objective `foreground` does."""


class PixelObjective(Objective):
    """An objective whose targets are frames, from which it may leave distractors out."""

    def build_targets(self, encoder: Encoder, foreground: bool | None, cameras: list[str]) -> None:
        spec, self._cameras = encoder.observation, cameras if foreground else []
        self.kept = nn.ModuleList(KeptPixels(spec.cameras[n], spec.history) for n in self._cameras)

    @property
    def kept_pixels(self) -> dict[str, KeptPixels]:
        return dict(zip(self._cameras, self.kept, strict=True))  # type: ignore[arg-type]

    def adapt_to_data(self, encoder: Encoder, data: TrainingData) -> None:
        with data.seeded("foreground"):
            for name, kept in self.kept_pixels.items():
                if reason := kept.adapt_to_data(data.of(name)):
                    say(f"{reason}. No part of {name!r} is left out.")

    def pixels_left_out(self) -> dict[str, float]:
        return {name: float(each.left_out) for name, each in self.kept_pixels.items()}


class Decoding(PixelObjective):
    def new_decoder(self, inputs: int, shape: Shape) -> nn.Module:
        """It may give several drawings of each frame, along a first axis."""
        return Decoder(inputs, shape)

    def build_decoders(self, encoder: Encoder, inputs: int, foreground: bool | None = None) -> None:
        self.decoder, *others = (
            self.new_decoder(inputs, each.shape)
            if isinstance(each, Preprocess)
            else mlp(inputs, 256, each.history * each.width)
            for each, _ in encoder.branches.values()
        )
        self.other_decoders = nn.ModuleList(others)
        self.build_targets(encoder, foreground, list(encoder.observation.cameras))

    def error(self, encoder: Encoder, features: Tensor, target: Observation) -> Tensor:
        """Return the squared error of standardised values, in the mean over cameras and inputs."""
        named, decoders = encoder.observation.named(target), [self.decoder, *self.other_decoders]
        errors = []
        for (name, (prepare, _)), decode in zip(encoder.branches.items(), decoders, strict=True):
            kept = self.kept_pixels.get(name)
            values, decoded = named[name], decode(features)
            if kept and kept.used:
                errors.append(kept.error(decoded, values))
            else:
                errors.append(mse_loss(decoded, prepare(values).expand_as(decoded)))
        return torch.stack(errors).mean()
