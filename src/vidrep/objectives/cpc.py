"""Contrastive predictive coding (van den Oord et al., 2018), as a baseline of AtariARI.

A GRU reads the vectors of a run of frames. From its state, one linear map for each offset must pick
the vector that many steps later from those of every run and time in the batch.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vidrep.core.devices import full_precision
from vidrep.core.limits import Count, Several
from vidrep.data.dataset import Dataset
from vidrep.data.windows import Window
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch, Objective, encode_window

HIDDEN = 256


class Cpc(Objective):
    @dataclass(frozen=True)
    class Options:
        length: Several = 4
        """Frames in a run."""
        every: Count = 1
        """Predict the offsets 1, 1 + every, 1 + 2 * every and so on."""

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = Window(frames=self.options.length)
        self.offsets = range(1, self.options.length, self.options.every)
        self.gru = nn.GRU(encoder.features, HIDDEN, num_layers=2)
        self.predictors = nn.ModuleList(nn.Linear(HIDDEN, encoder.features) for _ in self.offsets)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        vectors, losses = batch.gather(encode_window(encoder, batch), dim=1).float(), []
        # The scores need float32, as ST-DIM's do. Under autocast cuDNN would also run the GRU in
        # float16, whose gradients underflow unscaled.
        with full_precision(vectors.device):
            contexts, _ = self.gru(vectors)
            for offset, predictor in zip(self.offsets, self.predictors, strict=True):
                queries = predictor(contexts[:-offset]).flatten(0, 1)
                logits = queries @ vectors[offset:].flatten(0, 1).T
                right = torch.arange(len(logits), device=logits.device)
                losses.append(cross_entropy(logits, right))
        return {"loss": torch.stack(losses).mean()}
