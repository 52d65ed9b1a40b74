"""A batch of episodes as Stable-Baselines3 wants it."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from vidrep.agents.observer import Observer, Senses
from vidrep.envs.batch import BatchEnv


class TrainingEnv(VecEnv):
    """Pays the reward with its noise. `reset` starts over from `episode_seed`."""

    def __init__(self, env: BatchEnv, senses: Senses) -> None:
        self._env, self._senses = env, senses
        self.episode_seed = 0
        self.reset()
        super().__init__(env.count, self._observer.space, env.action_space)

    def reset(self) -> NDArray[Any]:
        self._env.seed(self.episode_seed)
        self._env.reset(self._env.rows)
        self._observer = Observer(self._env, self._senses, self.episode_seed)
        return self._observer.observe()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self._env.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        # PPO adds the value of the last observation only where an episode was cut off.
        if len(cut := np.flatnonzero(step.truncated)):
            for row, last in zip(cut, self._observer.peek(cut), strict=True):
                infos[row] = {"TimeLimit.truncated": True, "terminal_observation": last}
        if len(ended := np.flatnonzero(step.ended)):
            self._env.reset(ended)
            self._observer.begin(ended)
        rewards = (step.rewards + step.reward_noise).astype(np.float32)
        return self._observer.observe(), rewards, step.ended, infos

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
