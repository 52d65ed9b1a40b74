"""Put a frozen encoder on your own environment.

The encoder lives in the environment, not in the policy. An RL library can then neither
re-initialise nor update it, and each frame is encoded once rather than once an epoch.
"""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from vidrep.agents.history import StackedVectors
from vidrep.core.errors import require
from vidrep.data.observations import CAMERA, Arrays
from vidrep.envs.spaces import channels_last, named_parts, part
from vidrep.runs.run import EncoderLike, as_encoder


class _Features:
    """Turns a batch of an environment's observations, arrays or mappings, into vectors."""

    def __init__(
        self, encoder: EncoderLike, space: gymnasium.Space[Any], count: int, depth: int
    ) -> None:
        frozen = as_encoder(encoder)
        spec = self._spec = frozen.observation
        cameras, inputs = ([CAMERA], {}) if len(space.shape or ()) in (2, 3) else named_parts(space)
        require(
            cameras,
            f"The environment's observations are {space}, not frames [H, W, C]. Wrap it in "
            "gymnasium.wrappers.AddRenderObservation first, or select its image.",
        )
        self._sources = spec.matched(cameras, inputs, "the environment")
        self.stack = StackedVectors(frozen.encode, count, spec.history, depth)
        parts = space.spaces if isinstance(space, gymnasium.spaces.Dict) else {CAMERA: space}
        blank = {name: np.zeros(parts[name].shape or (), np.uint8) for name in self._sources}
        size = self.stack.peek(self.of([blank]), [0]).shape[1]
        self.space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def of(self, observations: list[Any]) -> Arrays:
        return self.of_batch({n: [part(each, n) for each in observations] for n in self._sources})

    def of_batch(self, batch: Any) -> Arrays:
        step = {}
        for name, source in zip(self._spec.names, self._sources, strict=True):
            values = np.asarray(part(batch, source))
            step[name] = (
                channels_last(values)
                if name in self._spec.cameras
                else values.reshape(len(values), -1)
            )
        return step


class EncodeObservation(
    gymnasium.ObservationWrapper[NDArray[np.float32], Any, Any],
    gymnasium.utils.RecordConstructorArgs,
):
    """A Gymnasium environment that shows the vectors of its last `frame_stack` frames."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], encoder: EncoderLike, frame_stack: int = 1
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, encoder=encoder, frame_stack=frame_stack
        )
        super().__init__(env)
        self._features = _Features(encoder, env.observation_space, 1, frame_stack)
        self.observation_space = self._features.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        self._features.stack.clear()
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> NDArray[np.float32]:
        return np.asarray(self._features.stack.push(self._features.of([observation]))[0])


class VecEncodeObservation(VecEnvWrapper):
    """The same for a Stable-Baselines3 vector environment, whose frames are encoded together."""

    def __init__(self, venv: VecEnv, encoder: EncoderLike, frame_stack: int = 1) -> None:
        self._features = _Features(encoder, venv.observation_space, venv.num_envs, frame_stack)
        super().__init__(venv, observation_space=self._features.space)

    def reset(self) -> NDArray[np.float32]:
        self._features.stack.clear()
        return self._features.stack.push(self._features.of_batch(self.venv.reset()))

    def step_wait(self) -> VecEnvStepReturn:
        frames, rewards, dones, infos = self.venv.step_wait()
        features = self._features
        if rows := [
            row for row in np.flatnonzero(dones).tolist() if "terminal_observation" in infos[row]
        ]:
            last = features.of([infos[row]["terminal_observation"] for row in rows])
            for row, stacked in zip(rows, features.stack.peek(last, rows), strict=True):
                infos[row]["terminal_observation"] = stacked
        features.stack.clear(np.flatnonzero(dones))
        return features.stack.push(features.of_batch(frames)), rewards, dones, infos
