"""Forward modelling: equation 2 of the video paper, with the square loss of its experiments.

A decoder predicts the frame k steps ahead from the anchor's features and k. The error is scaled as
the autoencoder's is.
"""

from torch import Tensor

from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch, GapOptions
from vidrep.objectives.decoding import Decoding


class Forward(Decoding):
    Options = GapOptions  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = self.options.window()
        self.build_decoders(encoder, encoder.features + self.options.gap)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        features = self.options.with_gap(encoder(batch.anchor), batch)
        return {"loss": self.error(encoder, features, batch.future)}
