"""The policy that every imitation method ends with: an encoder and a head for actions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from vidrep.agents.policy import ActionSpec, InputSpec, Policy
from vidrep.data.columns import ACTION
from vidrep.data.components import Components, made_up_names
from vidrep.data.observations import ObservationSpec
from vidrep.nn.action_head import HIDDEN, ActionHead, ActionLevels
from vidrep.nn.coding import ActionCoding, ranges_of
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.nn.flow_head import FlowHead
from vidrep.nn.heads import mlp
from vidrep.nn.regression_head import RegressionHead
from vidrep.nn.sliding import Sliding

Head = Literal["levels", "regression", "flow"]


@dataclass(frozen=True)
class ClonedSpec:
    """All that is needed to rebuild the policy, apart from its weights."""

    observation: ObservationSpec
    encoder: EncoderSpec
    actions: ActionLevels
    chunk: int = 1
    execute: int = 1
    action_repeat: int = 1
    latent: int | None = None
    """The size of a latent action, if the policy gives one and the head decodes it."""
    motion: bool = False
    """Whether the head reads the vectors' differences over time."""
    width: int | None = None
    """How many of the encoder's features it reads; by default all."""
    whitened: bool = False
    """Whether it reads their main directions, at like sizes."""
    head: Head = "levels"
    rate: float | None = None
    components: dict[str, Components] = field(default_factory=dict)
    """Of the action and the inputs, by column. Formats 1 and 2 have none."""
    coded: ActionLevels | None = None
    """What the head predicts, if that is the result of an `ActionCoding`."""
    readings: dict[str, InputSpec] = field(default_factory=dict)


class ClonedPolicy(Policy):
    def __init__(self, spec: ClonedSpec, encoder: Encoder) -> None:
        super().__init__()
        self.spec, self.observation, self.readings = spec, spec.observation, spec.readings
        self.chunk, self.execute, actions = spec.chunk, spec.execute, spec.actions
        classes = actions.levels[0]
        components = spec.components.get(ACTION, ())
        names = [each.name for each in components]
        self.actions = ActionSpec(
            actions.shape,
            actions.discrete,
            actions.names,
            int(classes[-1]) if actions.discrete else None,
            int(classes[0]) if actions.discrete else 0,
            repeat=spec.action_repeat,
            rate=spec.rate,
            components=tuple(names or made_up_names(ACTION, len(actions.levels))),
            relative=tuple(each.name for each in components if each.kind == "relative"),
            ranges=ranges_of(components, actions.levels),
        )
        self.body = Sliding(
            encoder,
            encoder.features,
            spec.observation,
            spec.motion,
            spec.components,
            spec.width,
            spec.whitened,
        )
        self.neck = (
            mlp(self.body.features, HIDDEN, spec.latent, depth=2) if spec.latent else nn.Identity()
        )
        self.coding = ActionCoding(spec.components[ACTION], actions.levels) if spec.coded else None
        shape = (spec.latent or self.body.features, spec.coded or actions, spec.chunk)
        self.head: ActionHead
        if spec.head == "flow":
            self.head = FlowHead(*shape, 0 if spec.coded else self.body.readings)
        else:
            self.head = RegressionHead(*shape) if spec.head == "regression" else ActionHead(*shape)

    def forward(
        self,
        observation: Mapping[str, Tensor],
        generator: torch.Generator | None = None,
        ages: Tensor | None = None,
    ) -> Tensor:
        logits = self.head(self.neck(self.body(observation)))
        found = self.head.sample(logits, generator) if generator else self.head.decode(logits)
        return self.restored(found, observation)

    def restored(self, found: Tensor, observation: Mapping[str, Tensor]) -> Tensor:
        """From what the head gives to actions."""
        if self.coding is None:
            return found
        return self.coding.restore(found, observation).reshape(-1, self.chunk, *self.actions.shape)

    def loss(self, observation: Mapping[str, Tensor], actions: Tensor) -> Tensor:
        """Of the chunks of actions [N, chunk, ...] that were taken."""
        wanted = self.coding(actions, observation) if self.coding else actions
        return self.head.loss(self.head(self.neck(self.body(observation))), wanted)
