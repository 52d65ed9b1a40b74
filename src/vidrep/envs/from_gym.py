"""Any Gymnasium environment whose observations are images, or that can render them."""

import os
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, import_extra, require
from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step
from vidrep.envs.spaces import channels_last, is_image, named_parts, part

ACTION_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)
Env = gymnasium.Env[Any, Any]


class GymBatch(BatchEnv):
    """Vectors in the observation are labels, such as `state_0`."""

    def __init__(self, env_id: str, count: int, repeat: int = 1) -> None:
        if env_id.startswith(("MiniGrid-", "BabyAI-")):
            import_extra("minigrid", "minigrid", f"gym:{env_id}")
        first = _make(env_id)
        self._is_minigrid = any(
            cls.__name__ == "MiniGridEnv" for cls in type(first.unwrapped).__mro__
        )
        self.count, self.action_space, self._repeat = count, first.action_space, repeat
        self._pictures, self._vectors = named_parts(first.observation_space)
        self.labels = {
            f"{name}_{place}": Label()
            for name, size in self._vectors.items()
            for place in range(size)
        }
        renders, mode = "rgb_array" in first.metadata.get("render_modes", ()), {}
        self._picture: Callable[[Env, Any], Any] = lambda env, observation: observation
        if self._is_minigrid:  # its `image` is symbolic; this is the agent's view in pixels
            self._picture = lambda env, _: env.unwrapped.get_frame(tile_size=8, agent_pov=True)  # type: ignore[attr-defined]
        elif self._pictures and not renders:
            self._picture = lambda _, observation: observation[self._pictures[0]]
        elif not is_image(first.observation_space):
            mode["render_mode"], self._picture = "rgb_array", _render
        seconds = getattr(first.unwrapped, "dt", None)  # `render_fps` is only for people to watch
        self.rate = 1 / (repeat * seconds) if isinstance(seconds, float) and seconds > 0 else None
        first.close()
        require(
            renders or not mode,
            f"{env_id} has no image observations and cannot render rgb_array. Give it one of them.",
        )
        require(
            isinstance(self.action_space, ACTION_SPACES)
            and not np.any(getattr(self.action_space, "start", 0)),
            f"{env_id} has the actions {self.action_space}, which PPO cannot take. Wrap it to give "
            "a Box, or discrete actions that start at 0.",
        )
        self._envs = [_make(env_id, **mode) for _ in range(count)]
        self._seen = [self._envs[0].reset(seed=0)[0]] * count
        try:
            _, height, width, channels = self.frames(self.rows[:1]).shape
        except gymnasium.error.DependencyNotInstalled as error:
            raise VidrepError(f"{env_id} cannot render: {error}") from error
        self.frame_shape = (height, width, channels)
        self.seed(0)

    def reset(self, rows: Rows) -> None:
        for row in rows:
            self._seen[row], _ = self._envs[row].reset(seed=int(self._rng.integers(2**31)))

    def step(self, actions: NDArray[Any]) -> Step:
        paid, (over, cut), said = np.zeros(self.count), np.zeros((2, self.count), bool), []
        for row, env in enumerate(self._envs):
            for _ in range(self._repeat):
                self._seen[row], reward, over[row], cut[row], info = env.step(actions[row])
                paid[row] += np.asarray(reward, np.float64).item() if self.reads_rewards else 0
                if over[row] or cut[row]:
                    break
            said.append(info.get("is_success", info.get("success")) if self.reads_rewards else None)
        success = np.array(said, bool) if any(each is not None for each in said) else None
        if self._is_minigrid:
            success = over & (paid > 0)
        return Step(paid, over, cut & ~over, success)

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        pictures = np.array(
            [self._picture(self._envs[row], self._seen[row]) for row in rows], np.uint8
        )
        return np.ascontiguousarray(channels_last(pictures)[..., :3])

    def own_observation(self, row: int) -> object:
        return self._seen[row]

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        pictures = {name: channels_last(self._part(name, rows)) for name in self._pictures}
        return pictures | {n: self._part(n, rows).reshape(len(rows), -1) for n in self._vectors}

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        parts = (self._part(name, rows).reshape(len(rows), -1) for name in self._vectors)
        return dict(zip(self.labels, (column for each in parts for column in each.T), strict=True))

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _part(self, name: str, rows: Rows) -> NDArray[Any]:
        return np.array([part(self._seen[row], name) for row in rows])


def _render(env: Env, _: object) -> Any:
    if hasattr(env.unwrapped, "last_u"):  # Pendulum would draw the action as an arrow
        env.unwrapped.last_u = None
    return env.render()


def _make(env_id: str, **arguments: Any) -> Env:
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or pygame would swallow SIGTERM
    try:
        return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise VidrepError(
            f"Gymnasium cannot make {env_id!r}: {error} If a package registers it, write "
            "gym:PACKAGE:ID."
        ) from error
