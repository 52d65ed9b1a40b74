"""The variational autoencoder (Kingma and Welling, 2014), as a baseline of AtariARI.

The encoder's vector is the posterior's mean. The loss is the squared error summed over pixels from
0 to 1, plus beta times the divergence from a standard normal. It decodes the first camera's
latest frame.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from vidrep.core.limits import Amount
from vidrep.core.ranks import normal_rows
from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import Decoder
from vidrep.noise.pixels import to_float
from vidrep.objectives.base import Batch, latest
from vidrep.objectives.decoding import ForegroundOption, PixelObjective


class Vae(PixelObjective):
    @dataclass(frozen=True)
    class Options(ForegroundOption):
        beta: Amount = 1.0

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.log_variance = nn.Linear(encoder.features, encoder.features)
        nn.init.zeros_(self.log_variance.weight)  # large vectors would overflow the exponential
        self.decoder = Decoder(encoder.features, encoder.preprocess.stored)
        self.build_targets(encoder, self.options.foreground, [encoder.observation.camera])

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        mean = encoder(batch.anchor)
        log_variance = self.log_variance(mean).clamp(-20, 20)
        sample = mean + (log_variance / 2).exp() * normal_rows(mean, mean.shape[1])
        decoded = encoder.preprocess.restore(self.decoder(sample))
        frames = latest(batch.frames[0])
        wanted = self.kept[0](frames) if self.kept else to_float(frames)
        error = (decoded - wanted).square().sum() / len(mean)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / (2 * len(mean))
        return {
            "loss": error + self.options.beta * divergence,
            "error": error,
            "divergence": divergence,
        }
