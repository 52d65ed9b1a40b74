"""Forward modelling: equation 2 of the video paper, with the square loss of its experiments.

A decoder predicts the frame k steps ahead from the anchor's features and k. The error is scaled as
the autoencoder's is.
"""

from torch import Tensor
from torch.nn.functional import mse_loss

from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import Decoder
from vidrep.objectives.base import Batch, GapOptions, Objective


class Forward(Objective):
    Options = GapOptions  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = self.options.window()
        self.decoder = Decoder(encoder.features + self.options.gap, encoder.preprocess.shape)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        predicted = self.decoder(self.options.with_gap(encoder(batch.anchor), batch))
        return {"loss": mse_loss(predicted, encoder.preprocess(batch.future))}
