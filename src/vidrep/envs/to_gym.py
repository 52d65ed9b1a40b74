"""Any of vidrep's environments, with its noise, as one Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.envs.registry import make_batch_env
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise, Specs, parse_noise


class SingleEnv(gymnasium.Env[NDArray[Any], Any]):
    """Observations are uint8 frames, or floats from 0 to 1 under Gaussian noise or masks.

    `info` has `labels`, and after a step `true_reward` (without reward noise) and, where the task
    defines it, `is_success`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, name: str, noise: Specs = (), render_mode: str | None = None) -> None:
        require(render_mode in (None, "rgb_array"), "render_mode must be 'rgb_array' or None.")
        parsed = parse_noise(noise)
        self._env = make_batch_env(name, 1, parsed)
        self._noise, self._generator = parsed.per_sample(), torch.Generator()
        self.render_mode = render_mode
        self.action_space = self._env.action_space
        shape = self._env.frame_shape
        if self._noise == Noise():
            self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        else:
            reach = 8 * self._noise.gaussian.std if self._noise.gaussian else 0
            self.observation_space = gymnasium.spaces.Box(-reach, 1 + reach, shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        episode_seed = int(self.np_random.integers(2**31))
        self._env.seed(episode_seed)
        self._generator.manual_seed(episode_seed)
        self._env.reset(self._env.rows)
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        space = self.action_space
        if isinstance(space, gymnasium.spaces.Discrete) and not space.contains(action):
            raise VidrepError(f"{action!r} is not an action. Give one from {space}.")
        step = self._env.step(np.asarray(action)[None])
        info = self._info() | {"true_reward": float(step.rewards[0])}
        if step.success is not None:
            info["is_success"] = bool(step.success[0])
        reward = float((step.rewards + step.reward_noise)[0])
        return self._observe(), reward, bool(step.terminated[0]), bool(step.truncated[0]), info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        frame = self._env.frames(self._env.rows)[0]
        return frame.repeat(3, axis=2) if frame.shape[2] == 1 else frame

    def close(self) -> None:
        self._env.close()

    def _observe(self) -> NDArray[Any]:
        frame: NDArray[Any] = self._env.frames(self._env.rows)[0]
        if self._noise == Noise():
            return frame
        return corrupt(torch.from_numpy(frame), self._noise, self._generator).numpy()

    def _info(self) -> dict[str, Any]:
        labels = self._env.read_labels(self._env.rows)
        return {"labels": {name: values[0].item() for name, values in labels.items()}}


def make_env(
    name: str, noise: Specs = (), render_mode: str | None = None
) -> gymnasium.Env[NDArray[Any], Any]:
    """Make a Gymnasium environment from a name and noise specs, as the commands take them."""
    return SingleEnv(name, noise, render_mode)
