"""The one interface of every agent: `reset()`, and then `act(observation)` at each step."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from vidrep.agents.familiarity import Familiarity, far_outside
from vidrep.agents.history import History, Where
from vidrep.agents.policy import InputSpec, Policy
from vidrep.core.devices import CPU
from vidrep.core.errors import VidrepError, require, some_names
from vidrep.data.columns import LARGEST
from vidrep.data.geometry import describe
from vidrep.data.observations import Arrays
from vidrep.nn.encoder import as_tensors

CHECK_EVERY = 50  # steps between looks at whether the frames are familiar


class Agent:
    """A policy, with the history that it reads and the actions that it has yet to take."""

    def __init__(
        self,
        policy: Policy,
        familiar: Mapping[str, Familiarity] | None = None,
        sample: bool = False,
        seed: int = 0,
    ) -> None:
        self.policy, self._familiar, self._sample = policy, dict(familiar or {}), sample
        self.observation = policy.observation
        self.action_names, self.action_repeat = policy.actions.names, policy.actions.repeat
        self.rate, self.action_components = policy.actions.rate, list(policy.actions.components)
        self._readings, self._generator = dict(policy.readings), torch.Generator()
        self.begin(1, seed)

    def reset(self) -> None:
        """Forget the episode so far."""
        self.begin(1)

    def act(self, observation: ArrayLike | Mapping[str, ArrayLike]) -> Any:
        """Return the action for a frame [H, W, C], or for a mapping of cameras and inputs."""
        require(
            not isinstance(observation, tuple),
            "act takes the observation alone, and was given a tuple. If that is what env.reset() "
            "or env.step() returned, give its first item.",
        )
        if len(self._history.ages) != 1:
            self.reset()
        step = {n: _numbers(n, x) for n, x in self.observation.named(observation).items()}
        for name, geometry in self.observation.cameras.items():
            require(
                step[name].ndim in (2, 3),
                f"act takes one frame [H, W, C], and {name} has shape {step[name].shape}. The "
                "agent keeps its own history, so give it only the latest.",
            )
            step[name] = np.atleast_3d(step[name])
            if (shape := step[name].shape) not in geometry.accepted:
                raise VidrepError(
                    f"The frame of {name!r} is {describe(shape)}, and the agent takes "
                    f"{' or '.join(map(describe, geometry.accepted))}. "
                    + (
                        "Put the channels last, with frame.transpose(1, 2, 0)."
                        if (*shape[1:], shape[0]) in geometry.accepted
                        else "Set the camera as it was when recording, or convert the frame."
                    )
                )
        for name, size in self.observation.inputs.items():
            if step[name].size != size:
                usual = self.policy.readings.get(name)
                raise VidrepError(
                    f"The input {name!r} has {step[name].size} numbers. Give act the latest {size}"
                    + (f", in the order {some_names(usual.components, 32)}." if usual else ".")
                )
            if not (np.abs(step[name].astype(np.float64)) <= LARGEST).all():
                raise VidrepError(
                    f"The input {name!r} is {step[name]}. Give finite numbers, up to {LARGEST:g}."
                )
            step[name] = step[name].astype(np.float32).ravel()
        step = {name: values[None] for name, values in step.items()}
        as_tensors(self.observation, step, CPU)  # between plans, the policy would not check it
        action = self.act_in_batch(step)[0]
        return action if action.ndim else action.item()

    def begin(self, count: int, seed: int | None = None) -> None:
        """Prepare to play `count` episodes side by side."""
        self._history = History(count, self.observation.history)
        self._plans: NDArray[Any] | None = None
        self._steps = 0
        if seed is not None:
            self._generator.manual_seed(seed)

    def restart(self, rows: Where) -> None:
        self._history.clear(rows)

    @torch.no_grad()
    def act_in_batch(self, step: Arrays) -> NDArray[Any]:
        """From the latest step of every episode, [count, ...] for each name, to [count, ...].

        A step that is refused changes nothing.
        """
        if self._steps % CHECK_EVERY == 0:
            self._check(step)
        for name, usual in list(self._readings.items()):
            if step[name].size == len(step[name]) * len(usual.ranges):  # or the policy refuses it
                self._check_range(name, usual, step[name].reshape(len(step[name]), -1))
        places = self._history.ages % self.policy.execute
        held, rows = self._history.peek(step), np.flatnonzero(places == 0)
        if len(rows):
            device = next(self.policy.parameters()).device
            given = held if len(rows) == len(places) else {n: x[rows] for n, x in held.items()}
            ages = torch.from_numpy(self._history.ages[rows] + 1).to(device)
            generator = self._generator if self._sample else None
            tensors = as_tensors(self.observation, given, device)
            plans = self.policy(tensors, generator, ages).cpu().numpy()
            if self._plans is None:
                self._plans = plans
            self._plans[rows] = plans
        self._history.keep(held)
        self._steps += 1
        assert self._plans is not None
        return np.asarray(self._plans[np.arange(len(places)), places])

    def _check_range(self, name: str, usual: InputSpec, values: NDArray[np.float32]) -> None:
        if outside := far_outside(usual, values):
            del self._readings[name]  # once is enough
            warnings.warn(
                f"The input {name!r} is far from what the agent was trained on: "
                f"{'; '.join(outside[:4])}. Check its units, such as degrees for radians, and "
                "the order of its numbers.",
                stacklevel=4,
            )

    def _check(self, step: Arrays) -> None:
        for name, familiar in list(self._familiar.items()):
            frames = as_tensors(self.observation, {name: step[name][:16]}, CPU)[name]
            if (distance := familiar.strangeness(frames)) > 1:
                del self._familiar[name]  # once is enough
                warnings.warn(
                    f"The frames of {name!r} look unlike those that the agent was trained on "
                    f"({distance:.1f} times the usual limit). Check the scene, the crop, which way "
                    "is up, and that colours are in RGB order.",
                    stacklevel=4,
                )


def _numbers(name: str, values: object) -> NDArray[Any]:
    with suppress(ValueError, TypeError):
        if (array := np.array(values)).dtype.kind in "buif":
            return array
    raise VidrepError(f"{name!r} is a {type(values).__name__}. Give act an array of numbers.")
