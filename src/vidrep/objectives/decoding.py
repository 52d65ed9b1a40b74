"""What the objectives that predict an observation share: a decoder for each camera and input."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.nn.encoder import Encoder, Observation
from vidrep.nn.heads import Decoder, mlp
from vidrep.nn.preprocess import Preprocess
from vidrep.objectives.base import Objective


class Decoding(Objective):
    def build_decoders(self, encoder: Encoder, inputs: int) -> None:
        self.decoder, *others = (
            Decoder(inputs, each.shape)
            if isinstance(each, Preprocess)
            else mlp(inputs, 256, each.history * each.size)
            for each in encoder.standardisers.values()
        )
        self.other_decoders = nn.ModuleList(others)

    def error(self, encoder: Encoder, features: Tensor, target: Observation) -> Tensor:
        """Return the squared error of standardised values, in the mean over cameras and inputs."""
        named, decoders = encoder.observation.named(target), [self.decoder, *self.other_decoders]
        parts = zip(encoder.standardisers.items(), decoders, strict=True)
        errors = [
            mse_loss(decode(features), prepare(named[name])) for (name, prepare), decode in parts
        ]
        return torch.stack(errors).mean()
