"""ACRO (Islam et al., 2022; section 4.1 of the video paper): a multi-step inverse model.

The action taken from the anchor is predicted from the anchor, the frame k steps later, and k.
Distractors say nothing of the action, so the encoder has no reason to keep them. Discrete actions
get a cross-entropy; continuous ones a squared error, after each dimension is standardised.
A dataset with no true action may have the guesses of `vidrep label`, which then stand in.
"""

import torch
from torch import Tensor

from vidrep.core.errors import require
from vidrep.data.columns import ACTION, GUESS
from vidrep.data.dataset import Dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import mlp
from vidrep.objectives.base import Batch, GapOptions, Objective, encode_window
from vidrep.objectives.column_head import ColumnHead


class Acro(Objective):
    Options = GapOptions  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        only_guesses = GUESS in dataset.types and not dataset.knows(ACTION)
        self.column = GUESS if only_guesses else ACTION
        self.window = self.options.window(self.column)
        inputs = 2 * encoder.features + self.options.gap
        self.head = action_head("acro", dataset, inputs, self.column)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        pair = torch.cat(tuple(encode_window(encoder, batch)), dim=1)
        return self.head.forward(self.options.with_gap(pair, batch), batch.columns[self.column])


def action_head(objective: str, dataset: Dataset, inputs: int, column: str = ACTION) -> ColumnHead:
    require(
        ACTION in dataset.types,
        f"{objective} needs actions, and {dataset.path} has none. Add a CSV beside each video, or "
        "use --objective forward.",
    )
    require(
        dataset.knows(column),
        f"{objective} needs true actions, and {dataset.path} has only guesses. Use acro.",
    )
    return ColumnHead(dataset.column(column), lambda size: mlp(inputs, 256, size, depth=2))
