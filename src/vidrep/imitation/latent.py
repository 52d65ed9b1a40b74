"""LAOM with supervision (Nikulin et al., 2025), in its three stages.

1. An inverse model turns observations k steps apart into a wide, unquantised latent action. From
   that, a forward model predicts a moving-average encoder's next vector, and on the labelled
   episodes a linear head predicts the true action.
2. The policy clones the latent actions of all episodes.
3. A decoder from the policy's latent actions to real ones is fitted on the labelled episodes.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.core.devices import seeded
from vidrep.core.settings import derive_seed
from vidrep.data.columns import ACTION, Column, ColumnType
from vidrep.data.windows import Window
from vidrep.imitation.budget import Stage
from vidrep.imitation.clone import Cloned, PredictActions, new_policy
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.encoders import for_stage, seen_by
from vidrep.imitation.stages import Stages
from vidrep.nn.action_head import ActionHead
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import mlp
from vidrep.nn.sliding import Sliding
from vidrep.objectives.base import Batch, Objective, encode_window

LATENT = 512  # as wide as the layer before it, so a wider one could hold no more
GAP = 10
AVERAGING = 0.005
ACTION_WEIGHT = 1.0
LATENT_STAGES = {"latent": Stage(0.5), "clone": Stage(0.45), "decoder": Stage(0.05)}


class LatentActions(Objective):
    def __init__(self, policy: ClonedPolicy, data: Demonstrations) -> None:
        """The policy lends its body, and its way of coding actions."""
        nn.Module.__init__(self)
        body, features, self.coding = policy.body, policy.body.features, policy.coding
        longest = min(np.diff(spans).max() for spans in (data.spans, data.held_out))
        self.window = Window(2, (1, int(min(GAP, longest - 1))), successor=True)
        self.labelled_window = Window(2, columns=(ACTION,), chunk=1)
        self.inverse = mlp(2 * features, LATENT, LATENT, depth=2)
        self.ahead = mlp(features + LATENT, LATENT, features, depth=2)
        self.action = ActionHead(LATENT, policy.head.actions, chunk=1)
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
        true = batch.labelled.columns[ACTION]
        wanted = self.coding(true, batch.labelled.named(0)) if self.coding else true
        action = self.action.loss(logits, wanted)
        return {"loss": forward + ACTION_WEIGHT * action, "forward": forward, "action": action}


class CloneLatents(Objective):
    def __init__(self, policy: ClonedPolicy) -> None:
        nn.Module.__init__(self)
        self.neck, self.window = policy.neck, Window(columns=("latent",))

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": mse_loss(self.neck(encoder(batch.anchor)), batch.columns["latent"])}


def latent(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> Cloned:
    data, history = seen_by(stages, data, encoder) if stages.stores else data, stages.config.history
    watcher = new_policy(stages, data, for_stage(stages, data, encoder, "latent", history))
    with seeded(derive_seed(stages.config.seed, "weights", "latent heads")):
        model = LatentActions(watcher, data)
    stages.train("latent", data, watcher.body, model)
    dataset = data.dataset.with_column("latent", _latents(stages, data, watcher.body, model))
    own = for_stage(stages, data, encoder, "policy", history)
    policy = new_policy(stages, data, own, latent=LATENT)
    stages.train("clone", replace(data, dataset=dataset), policy.body, CloneLatents(policy))
    policy.neck.requires_grad_(False)
    stages.train("decoder", data, policy.body.freeze(), PredictActions(policy))
    return Cloned(policy.eval(), data)


def _latents(stages: Stages, data: Demonstrations, body: Sliding, model: LatentActions) -> Column:
    """Give every step its latent action, standardised so that cloning weighs all parts alike."""
    dataset, device = data.dataset, stages.device
    vectors = torch.from_numpy(stages.predict(data, body, body, np.arange(len(dataset.frames))))
    values, known = np.zeros((len(vectors), LATENT), np.float16), np.ones(len(vectors), bool)
    known[dataset.starts[1:] - 1] = False

    def of(rows: Any) -> Tensor:
        return model.latent(vectors[rows].to(device), vectors[rows + 1].to(device))

    steps = np.flatnonzero(known)
    with torch.no_grad():
        sample = of(steps[:: max(1, len(steps) // 10_000)])
        mean, spread = sample.mean(dim=0), sample.var(dim=0).mean().sqrt() + 1e-6
        for rows in np.array_split(steps, -(-len(steps) // 4096)):
            values[rows] = ((of(rows) - mean) / spread).cpu().numpy()
    return Column(ColumnType(False, (LATENT,)), values, known)
