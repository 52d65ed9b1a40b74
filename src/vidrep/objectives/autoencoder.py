"""The autoencoder: equation 1 of the video paper.

The squared error is taken over standardised pixels and averaged, where the equation sums it. That
is a constant factor, and it makes 1 the loss of always predicting the mean frame.
"""

from torch import Tensor
from torch.nn.functional import mse_loss

from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import Decoder
from vidrep.objectives.base import Batch, Objective


class Autoencoder(Objective):
    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.decoder = Decoder(encoder.features, encoder.preprocess.shape)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        decoded = self.decoder(encoder(batch.anchor))
        return {"loss": mse_loss(decoded, encoder.preprocess(batch.anchor))}
