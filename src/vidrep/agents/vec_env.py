"""A batch of episodes as Stable-Baselines3 wants it."""

from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from vidrep.agents.action_scaling import ActionScaling
from vidrep.agents.history import StackedVectors
from vidrep.agents.ppo_policy import PolicyInput
from vidrep.agents.viewer import Viewer
from vidrep.envs.batch import BatchEnv
from vidrep.noise.spec import Noise


class BatchVecEnv(VecEnv):
    """Pays the reward with its noise. `reset` starts over from `episode_seed`."""

    _env: BatchEnv
    episode_seed = 0
    hold = 1
    """For how many of the environment's steps an action lasts."""

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._env, attr_name, None) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise TypeError("the episodes of a batch have no attributes of their own")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise TypeError("the episodes of a batch have no methods of their own")

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class TrainingEnv(BatchVecEnv):
    def __init__(self, env: BatchEnv, given: PolicyInput, noise: Noise) -> None:
        self._env, self.given, self._noise = env, given, noise
        self.scaling = ActionScaling(env.action_space, given.rescale)
        self._vectors = StackedVectors(
            given.vectoriser(),
            env.count,
            given.step.history,
            given.frame_stack,
            given.zero_start,
        )
        sample = self.reset()
        low, high = (0, 255) if sample.dtype == np.uint8 else (-np.inf, np.inf)
        space = gymnasium.spaces.Box(low, high, sample.shape[1:], sample.dtype.type)
        super().__init__(env.count, space, self.scaling.learnt_space)

    def reset(self) -> NDArray[Any]:
        self._env.seed(self.episode_seed)
        self._env.reset(self._env.rows)
        self._view = Viewer(self._env, self.given.step, self._noise, self.episode_seed)
        self._vectors.clear()
        return self._vectors.push(self._view(self._env.rows))

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = (
            self.scaling(torch.from_numpy(actions)).numpy().astype(self._env.action_space.dtype)
        )

    def step_wait(self) -> VecEnvStepReturn:
        step = self._env.step(self._actions)
        infos: list[dict[str, object]] = [{} for _ in range(self.num_envs)]
        # PPO adds the value of the last observation only where an episode was cut off.
        if len(cut := np.flatnonzero(step.truncated)):
            for row, last in zip(cut, self._vectors.peek(self._view(cut), cut), strict=True):
                infos[row] = {"TimeLimit.truncated": True, "terminal_observation": last}
        if len(ended := np.flatnonzero(step.ended)):
            self._env.reset(ended)
            self._vectors.clear(ended)
        rewards = (step.rewards + step.reward_noise).astype(np.float32)
        return self._vectors.push(self._view(self._env.rows)), rewards, step.ended, infos
