"""A policy that Stable-Baselines3's PPO trains, behind vidrep's own interface."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from vidrep.agents.action_scaling import ActionScaling
from vidrep.agents.policy import Policy
from vidrep.data.geometry import Shape
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.envs.gridworld import GridWorld
from vidrep.nn.action_head import choose
from vidrep.nn.encoder import FrameEncoder
from vidrep.nn.networks.small import Small
from vidrep.nn.preprocess import Preprocess
from vidrep.nn.sliding import Sliding
from vidrep.nn.whitening import Whitening
from vidrep.noise.pixels import to_float

Observe = Literal["encoder", "pixels", "state"]
PIXEL_FEATURES = 128


class PixelFeatures(BaseFeaturesExtractor):
    """The encoders' own network, trained by PPO: the baseline without pretraining."""

    def __init__(self, space: gymnasium.spaces.Box, shape: Shape, frame_stack: int) -> None:
        super().__init__(space, PIXEL_FEATURES * frame_stack)
        self.shape, self.top = shape, 255 if space.dtype == "uint8" else 1
        self.network = Small(shape, PIXEL_FEATURES)

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.network(observations.reshape(-1, *self.shape) / self.top - 0.5)
        return features.view(len(observations), -1)


@dataclass(frozen=True)
class PolicyInput:
    """What PPO's networks are given: an encoder's vectors, pixels, or GridWorld's true state."""

    observe: Observe
    encoder: FrameEncoder | None
    frame_shape: Shape
    frame_stack: int
    zero_start: bool = False
    """Whether the stack holds zeros before an episode's start, instead of its first step."""
    rescale: bool = True
    """Whether continuous actions are learnt from -1 to 1."""

    @property
    def step(self) -> ObservationSpec:
        """What one vector is made from."""
        if self.observe == "state":
            return ObservationSpec({}, {"state": len(_state_whitening().mean)})
        return (self.encoder or FrameEncoder).observation.sized(self.frame_shape)

    def vectoriser(self) -> Callable[[Arrays], NDArray[Any]]:
        if self.encoder is not None:
            return self.encoder.encode
        if self.observe == "state":
            return lambda step: np.asarray(_state_whitening()(torch.from_numpy(step["state"])))
        return lambda step: np.concatenate([x.reshape(len(x), -1) for x in step.values()], axis=1)

    def arguments(self, hidden: int) -> dict[str, Any]:
        """Return those of Stable-Baselines3's policy."""
        arguments: dict[str, Any] = {"net_arch": [hidden, hidden], "activation_fn": nn.ReLU}
        arguments["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
        if self.observe == "pixels":
            arguments["features_extractor_class"] = PixelFeatures
            arguments["features_extractor_kwargs"] = {
                "shape": self.frame_shape,
                "frame_stack": self.frame_stack,
            }
        return arguments


@cache
def _state_whitening() -> Whitening:
    """Whiten the state as an encoder's vectors are."""
    states = torch.from_numpy(GridWorld(1).all_states())
    whitening = Whitening(states.shape[1])
    whitening.fit(states)
    return whitening


class PpoPolicy(Policy):
    """Shares its weights with `actor`, so it follows that through training."""

    def __init__(
        self, actor: ActorCriticPolicy, given: PolicyInput, scaling: ActionScaling, repeat: int
    ) -> None:
        super().__init__()
        step, self._given = given.step, given
        self.observation = replace(step, history=step.history + given.frame_stack - 1)
        self.actions, self.scaling = scaling.spec(repeat), copy.deepcopy(scaling).to(actor.device)
        self.layers = nn.Sequential(actor.mlp_extractor.policy_net, actor.action_net)
        self.log_std = getattr(actor, "log_std", None)
        self.reader: Any
        if given.encoder is not None:
            self.reader = Sliding(given.encoder, 0, self.observation)
        elif given.observe == "state":
            self.reader = copy.deepcopy(_state_whitening())
        else:
            self.reader = actor.features_extractor.network
            self.frames = Preprocess(step.geometry)

    def forward(
        self,
        observation: Mapping[str, Tensor],
        generator: torch.Generator | None = None,
        ages: Tensor | None = None,
    ) -> Tensor:
        outputs = self.layers(self._vectors(observation, ages).flatten(1))
        space = self.scaling.learnt_space
        if isinstance(space, spaces.Box):
            if generator is not None and self.log_std is not None:
                noise = torch.randn(outputs.shape, generator=generator).to(outputs.device)
                outputs = outputs + noise * self.log_std.exp()
        elif isinstance(space, spaces.MultiBinary):
            outputs = choose(torch.stack([outputs * 0, outputs], dim=2), generator)
        else:
            sizes = (
                space.nvec.tolist()
                if isinstance(space, spaces.MultiDiscrete)
                else [outputs.shape[1]]
            )
            outputs = torch.stack(
                [choose(x, generator) for x in outputs.split(sizes, dim=1)], dim=1
            )
        actions: Tensor = self.scaling(outputs)
        return actions[:, None]

    def _vectors(self, observation: Mapping[str, Tensor], ages: Tensor | None) -> Tensor:
        """Return [N, frame_stack, D]."""
        given, first = self._given, observation[self.observation.camera]
        stack, begun = given.frame_stack, None
        if given.zero_start and ages is not None:
            begun = torch.arange(stack, 0, -1, device=ages.device) <= ages[:, None]
        if given.observe == "pixels":
            pixels = to_float(self.frames.at_stored_size(first.flatten(0, 1)))
            pixels = pixels if begun is None else pixels * begun.view(-1, 1, 1, 1)
            return torch.unflatten(self.reader(pixels - 0.5), 0, (-1, stack))
        if given.observe == "state":
            vectors: Tensor = self.reader(first)
        else:
            device = self.reader.device
            vectors = self.reader({name: x.to(device) for name, x in observation.items()})
            vectors = vectors.to(first.device).unflatten(1, (stack, -1))
        return vectors if begun is None else vectors * begun[..., None]
