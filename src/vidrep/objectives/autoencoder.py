"""The autoencoder: equation 1 of the video paper.

The squared error is taken over standardised pixels and averaged, where the equation sums it. That
is a constant factor, and it makes 1 the loss of always predicting the mean frame.
"""

from torch import Tensor

from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch
from vidrep.objectives.decoding import Decoding, ForegroundOption


class Autoencoder(Decoding):
    Options = ForegroundOption  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.build_decoders(encoder, encoder.features, self.options.foreground)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        return {"loss": self.error(encoder, encoder(batch.anchor), batch.anchor)}
