"""Any Gymnasium environment whose observations are images, or that can render them."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, import_extra, require
from vidrep.envs.batch import BatchEnv, Rows, Step

ACTION_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)
SMALLEST_SIDE = 16  # anything smaller is taken for a symbolic grid, not a picture
Env = gymnasium.Env[Any, Any]


class GymBatch(BatchEnv):
    def __init__(self, env_id: str, count: int) -> None:
        if env_id.startswith(("MiniGrid-", "BabyAI-")):
            import_extra("minigrid", "minigrid", f"gym:{env_id}")
        first = _make(env_id)
        self._is_minigrid = any(
            cls.__name__ == "MiniGridEnv" for cls in type(first.unwrapped).__mro__
        )
        self.count, self.action_space = count, first.action_space
        arguments: dict[str, Any] = {}
        self._picture: Callable[[Env, Any], Any] = lambda env, observation: observation
        if self._is_minigrid:  # its `image` is symbolic; this is the agent's view in pixels
            self._picture = lambda env, _: env.unwrapped.get_frame(tile_size=8, agent_pov=True)  # type: ignore[attr-defined]
        elif not _is_image(first.observation_space):
            arguments["render_mode"] = "rgb_array"
            self._picture = lambda env, _: env.render()
        modes = first.metadata.get("render_modes", ())
        first.close()
        require(
            not arguments or "rgb_array" in modes,
            f"{env_id} has no image observations and cannot render rgb_array. Give it one of them.",
        )
        require(
            isinstance(self.action_space, ACTION_SPACES)
            and not np.any(getattr(self.action_space, "start", 0)),
            f"{env_id} has the actions {self.action_space}, which PPO cannot take. Wrap it to give "
            "a Box, or discrete actions that start at 0.",
        )
        self._envs = [_make(env_id, **arguments) for _ in range(count)]
        try:
            frame = self._frame(0, self._envs[0].reset(seed=0)[0])
        except gymnasium.error.DependencyNotInstalled as error:
            raise VidrepError(f"{env_id} cannot render: {error}") from error
        self.frame_shape = frame.shape
        self._frames = np.zeros((count, *frame.shape), np.uint8)
        self.seed(0)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self, rows: Rows) -> None:
        for row in rows:
            observation, _ = self._envs[row].reset(seed=int(self._rng.integers(2**31)))
            self._frames[row] = self._frame(row, observation)

    def step(self, actions: NDArray[Any]) -> Step:
        observations, rewards, terminated, truncated, infos = zip(
            *(env.step(action) for env, action in zip(self._envs, actions, strict=True)),
            strict=True,
        )
        for row, observation in enumerate(observations):
            self._frames[row] = self._frame(row, observation)
        paid, over = np.array(rewards, np.float64), np.array(terminated, bool)
        said = [info.get("is_success", info.get("success")) for info in infos]
        success = np.array(said, bool) if any(each is not None for each in said) else None
        if self._is_minigrid:
            success = over & (paid > 0)
        return Step(paid, over, np.array(truncated, bool) & ~over, success)

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        return self._frames[rows]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _frame(self, row: int, observation: Any) -> NDArray[np.uint8]:
        picture = np.atleast_3d(self._picture(self._envs[row], observation))
        channels_first = picture.shape[2] > 4
        return np.asarray(picture.transpose(1, 2, 0) if channels_first else picture[..., :3])


def _make(env_id: str, **arguments: Any) -> Env:
    try:
        return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise VidrepError(
            f"Gymnasium cannot make {env_id!r}: {error} If a package registers it, write "
            "gym:PACKAGE:ID."
        ) from error


def _is_image(space: gymnasium.Space[Any]) -> bool:
    if (
        not isinstance(space, spaces.Box)
        or space.dtype != np.uint8
        or len(space.shape) not in (2, 3)
    ):
        return False
    shape = (*space.shape, 1)[:3]
    height, width, channels = (*shape[1:], shape[0]) if shape[2] > 4 else shape
    return channels in (1, 3) and min(height, width) >= SMALLEST_SIDE
