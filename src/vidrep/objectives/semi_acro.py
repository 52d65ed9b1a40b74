"""ACRO for video in which few episodes have actions.

With few labels ACRO overfits, because a frame k steps away leaves the action uncertain. Two
consecutive frames usually settle it, so a one-step inverse model needs far fewer. It is trained on
the labelled episodes, and its guesses stand in for the actions in ACRO's loss on all of them.
"""

import torch
from torch import Tensor

from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.data.windows import Window
from vidrep.nn.encoder import Encoder
from vidrep.objectives.acro import action_head
from vidrep.objectives.base import Batch, GapOptions, Objective, encode_window


class SemiAcro(Objective):
    Options = GapOptions  # type: ignore[assignment]

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self.window = Window(2, self.options.window().gap, successor=True)
        self.labelled_window = Window(2, columns=(ACTION,))
        self.one_step = action_head("semi-acro", dataset, 2 * encoder.features)
        self.k_step = action_head("semi-acro", dataset, 2 * encoder.features + self.options.gap)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        assert batch.labelled is not None
        pair = torch.cat(tuple(encode_window(encoder, batch.labelled)), dim=1)
        known = self.one_step.forward(pair, batch.labelled.columns[ACTION])
        anchor, future = encoder(batch.anchor), encoder(batch.future)
        with torch.no_grad():
            guesses = self.one_step.guess(torch.cat([anchor, encoder(batch.at(1))], dim=1))
        inputs = self.options.with_gap(torch.cat([anchor, future], dim=1), batch)
        guessed = self.k_step.imitate(inputs, guesses)
        return known | {
            "loss": known["loss"] + guessed,
            "one_step": known["loss"],
            "k_step": guessed,
        }
