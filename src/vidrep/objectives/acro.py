"""ACRO (Islam et al., 2022; section 4.1 of the video paper): a multi-step inverse model.

The action taken from the anchor is predicted from the anchor, the frame k steps later, and k.
Distractors say nothing of the action, so the encoder has no reason to keep them. Discrete actions
get a cross-entropy; continuous ones a squared error, after each dimension is standardised.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from vidrep.core.errors import require
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.nn.conv import mlp
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch, GapOptions, Objective, encode_window


class Acro(Objective):
    Options = GapOptions  # type: ignore[assignment]
    classes: Tensor
    mean: Tensor
    std: Tensor

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        require(
            ACTION in dataset.types,
            f"acro needs actions, and {dataset.path} has none. Add a CSV beside each video, or "
            "use --objective forward.",
        )
        self.window = self.options.window(ACTION)
        column = dataset.column(ACTION)
        actions = column.values[column.known].reshape(column.known.sum(), -1)
        self.discrete, outputs = column.type.discrete, actions.shape[1]
        if self.discrete:
            self.register_buffer("classes", torch.from_numpy(np.unique(actions)))
            outputs *= len(self.classes)
        else:
            self.register_buffer("mean", torch.from_numpy(actions.mean(axis=0)).float())
            self.register_buffer("std", torch.from_numpy(actions.std(axis=0) + 1e-6).float())
        self.head = mlp(2 * encoder.features + self.options.gap, 256, outputs, depth=2)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        anchor, future = encode_window(encoder, batch)
        predicted = self.head(self.options.with_gap(torch.cat([anchor, future], dim=1), batch))
        actions = batch.columns[ACTION].reshape(len(anchor), -1)
        if not self.discrete:
            return {"loss": mse_loss(predicted, (actions - self.mean) / self.std)}
        logits = predicted.view(actions.numel(), -1)
        targets = torch.searchsorted(self.classes, actions.flatten())
        accuracy = (logits.argmax(dim=1) == targets).float().mean()
        return {"loss": cross_entropy(logits, targets), "accuracy": accuracy}
