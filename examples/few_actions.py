"""Two more objectives for video in which few episodes have (discrete) actions.

Both draw a second batch, from those episodes. `few_actions.toml` runs them beside `semi-acro`.
"""

import copy
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from vidrep.nn.heads import Decoder, mlp
from vidrep.objectives import Objective, Window


@dataclass(frozen=True)
class Options:
    gap: int = 6
    weight: float = 0.1
    """Of the loss on the labelled batch."""


def pair(encoder, batch):
    return torch.cat([encoder(batch.anchor), encoder(batch.future)], dim=1)


def count_actions(dataset):
    return int(dataset.column("action").values.max()) + 1


class ForwardAndAcro(Objective):
    """Forward modelling on all frames, plus ACRO on the labelled ones."""

    Options = Options

    def build(self, encoder, dataset):
        gap, features = self.options.gap, encoder.features
        self.window = Window(2, (1, gap))
        self.labelled_window = Window(2, (1, gap), ("action",))
        self.decoder = Decoder(features + gap, encoder.preprocess.shape)
        self.inverse = mlp(2 * features + gap, 256, count_actions(dataset), depth=2)

    def with_gap(self, features, batch):
        return torch.cat([features, nn.functional.one_hot(batch.gap - 1, self.options.gap)], dim=1)

    def loss(self, encoder, batch):
        predicted = self.decoder(self.with_gap(encoder(batch.anchor), batch))
        forward = mse_loss(predicted, encoder.preprocess(batch.future))
        known = batch.labelled
        logits = self.inverse(self.with_gap(pair(encoder, known), known))
        action = cross_entropy(logits, known.columns["action"])
        return {"loss": forward + self.options.weight * action, "action": action}


class Laom(Objective):
    """A latent-action model with supervision, after Nikulin et al. (2025), without augmentation.

    An inverse model turns two frames into a latent action. From that, a forward head predicts a
    moving-average encoder's next vector, and a linear head the true action.
    """

    Options = Options

    def build(self, encoder, dataset):
        features, latent = encoder.features, 128
        self.window = Window(2, (1, self.options.gap))
        self.labelled_window = Window(2, (1, self.options.gap), ("action",))
        self.inverse = mlp(2 * features, 256, latent, depth=2)
        self.ahead = mlp(features + latent, 256, features, depth=2)
        self.action = nn.Linear(latent, count_actions(dataset))
        self.average = copy.deepcopy(encoder.network).requires_grad_(False)

    def loss(self, encoder, batch):
        with torch.no_grad():
            if self.training:
                pairs = zip(self.average.parameters(), encoder.network.parameters(), strict=True)
                for average, weight in pairs:
                    average.lerp_(weight, 0.005)
            target = self.average(encoder.preprocess(batch.future))
        both = pair(encoder, batch)
        predicted = self.ahead(torch.cat([both[:, : encoder.features], self.inverse(both)], dim=1))
        logits = self.action(self.inverse(pair(encoder, batch.labelled)))
        action = cross_entropy(logits, batch.labelled.columns["action"])
        loss = mse_loss(predicted, target) + self.options.weight * action
        return {"loss": loss, "action": action}
