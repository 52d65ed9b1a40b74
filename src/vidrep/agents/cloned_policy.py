"""The policy that every imitation method ends with: an encoder and a head for actions."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vidrep.agents.policy import ActionSpec, Policy, choose
from vidrep.data.observations import ObservationSpec
from vidrep.nn.action_head import HIDDEN, ActionHead, ActionLevels
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.nn.flow_head import FlowHead
from vidrep.nn.heads import mlp
from vidrep.nn.sliding import Sliding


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
    flow: bool = False
    """Whether the head is a `FlowHead`."""


class ClonedPolicy(Policy):
    def __init__(self, spec: ClonedSpec, encoder: Encoder) -> None:
        super().__init__()
        self.spec, self.observation = spec, spec.observation
        self.chunk, self.execute, actions = spec.chunk, spec.execute, spec.actions
        least, greatest = (
            (int(actions.levels[0][0]), int(actions.levels[0][-1]))
            if actions.discrete
            else (0, None)
        )
        self.actions = ActionSpec(
            actions.shape,
            actions.discrete,
            actions.names,
            greatest,
            least,
            repeat=spec.action_repeat,
        )
        self.body = Sliding(encoder, encoder.features, spec.observation, spec.motion)
        self.neck = (
            mlp(self.body.features, HIDDEN, spec.latent, depth=2) if spec.latent else nn.Identity()
        )
        width = spec.latent or self.body.features
        self.head = (
            FlowHead(width, actions, spec.chunk, width - self.body.steps * encoder.features)
            if spec.flow
            else ActionHead(width, actions, spec.chunk)
        )

    def forward(
        self,
        observation: Mapping[str, Tensor],
        generator: torch.Generator | None = None,
        ages: Tensor | None = None,
    ) -> Tensor:
        logits = self.head(self.neck(self.body(observation)))
        if generator is None:
            return self.head.decode(logits)
        if isinstance(self.head, FlowHead):
            noise = torch.randn(len(logits), self.head.size, generator=generator)
            return self.head.decode(logits, noise.to(logits.device))
        return self.head.decode(logits, choose(logits, generator))
