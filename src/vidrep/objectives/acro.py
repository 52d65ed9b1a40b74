"""ACRO (Islam et al., 2022; section 4.1 of the video paper): a multi-step inverse model.

The action taken from the anchor is predicted from the anchor, the frame k steps later, and k.
Distractors say nothing of the action, so the encoder has no reason to keep them. Discrete actions
get a cross-entropy; continuous ones a squared error, after each dimension is standardised.
"""

import torch
from torch import Tensor

from vidrep.core.errors import require
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import mlp
from vidrep.objectives.base import Batch, GapOptions, Objective, encode_window
from vidrep.objectives.column_head import ColumnHead


class Acro(Objective):
    Options = GapOptions  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = self.options.window(ACTION)
        self.head = action_head("acro", dataset, 2 * encoder.features + self.options.gap)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        pair = torch.cat(tuple(encode_window(encoder, batch)), dim=1)
        return self.head.forward(self.options.with_gap(pair, batch), batch.columns[ACTION])


def action_head(objective: str, dataset: Dataset, inputs: int) -> ColumnHead:
    require(
        ACTION in dataset.types,
        f"{objective} needs actions, and {dataset.path} has none. Add a CSV beside each video, or "
        "use --objective forward.",
    )
    return ColumnHead(dataset.column(ACTION), lambda size: mlp(inputs, 256, size, depth=2))
