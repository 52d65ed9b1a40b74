"""LAOM with supervision (Nikulin et al., 2025), in its three stages.

1. An inverse model turns observations k steps apart into a wide, unquantised latent action. From
   that, a forward model predicts a moving-average encoder's next vector, and on the labelled
   episodes a linear head predicts the true action.
2. The policy clones the latent actions of all episodes.
3. A decoder from the policy's latent actions to real ones is fitted on the labelled episodes.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.data.columns import ACTION, Column, ColumnType
from vidrep.data.windows import Window
from vidrep.imitation.clone import Cloned
from vidrep.imitation.lesson import Lesson, Stage
from vidrep.imitation.sight import Sight
from vidrep.imitation.slow_features import given_sight
from vidrep.nn.action_head import ActionHead
from vidrep.nn.heads import mlp
from vidrep.nn.sliding import Sliding
from vidrep.objectives.base import Batch, Objective, encode_window

LATENT = 512  # as wide as the layer before it, so a wider one could hold no more
GAP = 10
AVERAGING = 0.005
ACTION_WEIGHT = 1.0


class LatentActions(Objective):
    def __init__(self, body: Sliding, lesson: Lesson) -> None:
        nn.Module.__init__(self)
        features = body.features
        longest = min(np.diff(spans).max() for spans in (lesson.data.spans, lesson.data.held_out))
        self.window = Window(2, (1, int(min(GAP, longest - 1))), successor=True)
        self.labelled_window = Window(2, columns=(ACTION,))
        self.inverse = mlp(2 * features, LATENT, LATENT, depth=2)
        self.ahead = mlp(features + LATENT, LATENT, features, depth=2)
        self.action = ActionHead(LATENT, lesson.levels, chunk=1)
        self.action.layers = nn.Sequential(nn.Linear(LATENT, self.action.levels.numel()))
        self.average = copy.deepcopy(body).freeze()

    def latent(self, now: Tensor, later: Tensor) -> Tensor:
        latent: Tensor = self.inverse(torch.cat([now, later], dim=1))
        return latent

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        assert batch.labelled is not None
        with torch.no_grad():
            if self.training:
                for average, weight in zip(
                    self.average.parameters(), encoder.parameters(), strict=True
                ):
                    average.lerp_(weight, AVERAGING)
            target = self.average(batch.at(1))
        now = encoder(batch.anchor)
        predicted = self.ahead(torch.cat([now, self.latent(now, encoder(batch.future))], dim=1))
        logits = self.action(self.latent(*encode_window(encoder, batch.labelled)))
        forward = mse_loss(predicted, target)
        action = self.action.loss(logits, batch.labelled.columns[ACTION])
        return {"loss": forward + ACTION_WEIGHT * action, "forward": forward, "action": action}


class CloneLatents(Objective):
    def __init__(self, policy: ClonedPolicy) -> None:
        nn.Module.__init__(self)
        self.neck, self.window = policy.neck, Window(columns=("latent",))

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": mse_loss(self.neck(encoder(batch.anchor)), batch.columns["latent"])}


class DecodeLatents(Objective):
    def __init__(self, policy: ClonedPolicy) -> None:
        nn.Module.__init__(self)
        self.neck, self.head = policy.neck.requires_grad_(False), policy.head
        self.window = Window(columns=(ACTION,), chunk=policy.chunk)

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        logits = self.head(self.neck(encoder(batch.anchor)))
        return {"loss": self.head.loss(logits, batch.columns[ACTION])}


def latent(lesson: Lesson) -> Cloned:
    sight = given_sight(lesson)
    body = lesson.body(sight, lesson.observation.history, "latent")
    with lesson.seeded("latent heads"):
        model = LatentActions(body, lesson)
    lesson.train(Stage("latent", 0.5), sight, body, model)
    policy, latents = lesson.policy(sight, LATENT), _latents(lesson, sight, body, model)
    lesson.train(Stage("clone", 0.9), sight, policy.body, CloneLatents(policy), latent=latents)
    lesson.train(Stage("decoder", 1), sight, policy.body.freeze(), DecodeLatents(policy))
    return Cloned(lesson, sight, policy)


def _latents(lesson: Lesson, sight: Sight, body: Sliding, model: LatentActions) -> Column:
    """Give every step its latent action, standardised so that cloning weighs all parts alike."""
    dataset = lesson.data.dataset
    frames = np.arange(len(dataset.frames))
    vectors = torch.from_numpy(lesson.predict(sight, body, nn.Identity(), frames))
    values, known = np.zeros((len(vectors), LATENT), np.float16), np.ones(len(vectors), bool)
    known[dataset.starts[1:] - 1] = False

    def of(rows: Any) -> Tensor:
        return model.latent(vectors[rows].to(lesson.device), vectors[rows + 1].to(lesson.device))

    steps = np.flatnonzero(known)
    with torch.no_grad():
        sample = of(steps[:: max(1, len(steps) // 10_000)])
        mean, spread = sample.mean(dim=0), sample.var(dim=0).mean().sqrt() + 1e-6
        for rows in np.array_split(steps, -(-len(steps) // 4096)):
            values[rows] = ((of(rows) - mean) / spread).cpu().numpy()
    return Column(ColumnType(False, (LATENT,)), values, known)
