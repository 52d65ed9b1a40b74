"""What a policy sees of a batch of episodes: an encoder's vectors, pixels, or the true state."""

from dataclasses import dataclass
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.agents.stack import Stack
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.nn.encoder import FrameEncoder
from vidrep.nn.whitening import Whitening
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise

Observe = Literal["encoder", "pixels", "state"]


@dataclass(frozen=True)
class Senses:
    observe: Observe
    encoder: FrameEncoder | None
    frame_stack: int
    noise: Noise
    """Drawn afresh for each frame."""


class Observer:
    """Gives flat, stacked observations. The environment must have been reset."""

    def __init__(self, env: BatchEnv, senses: Senses, seed: int) -> None:
        self._env, self._senses = env, senses
        self._generator = torch.Generator()
        if senses.observe == "state":
            states = torch.from_numpy(env.all_states())
            self._whitening = Whitening(states.shape[1])
            self._whitening.fit(states)
        sample = self._vectors(env.rows[:1])
        self._generator.manual_seed(seed)
        self._stack = Stack(env.count, sample.shape[1], senses.frame_stack, sample.dtype)
        low, high = (0, 255) if sample.dtype == np.uint8 else (-np.inf, np.inf)
        shape = (senses.frame_stack * sample.shape[1],)
        self.space = gymnasium.spaces.Box(low, high, shape, sample.dtype.type)

    def begin(self, rows: Rows) -> None:
        self._stack.clear(rows)

    def observe(self) -> NDArray[Any]:
        """Take in the current frame of every episode. Call this once a step."""
        return self._stack.push(self._vectors(self._env.rows))

    def peek(self, rows: Rows) -> NDArray[Any]:
        """Return the observations of episodes that are about to be reset."""
        return self._stack.peek(self._vectors(rows), rows)

    def _vectors(self, rows: Rows) -> NDArray[Any]:
        senses = self._senses
        if senses.observe == "state":
            return np.asarray(self._whitening(torch.from_numpy(self._env.state(rows))))
        frames = torch.from_numpy(self._env.frames(rows))
        if senses.noise != Noise():
            frames = corrupt(frames, senses.noise, self._generator)
        return (
            frames.flatten(1).numpy() if senses.encoder is None else senses.encoder.encode(frames)
        )
