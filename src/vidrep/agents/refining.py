"""PPO from an imitating agent. One of its steps is one plan, as far as the agent takes that."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import nn

from vidrep.agents.familiarity import Familiarity
from vidrep.agents.history import History
from vidrep.agents.policy import Policy
from vidrep.agents.ppo_training import PpoTrainer
from vidrep.agents.refined_policy import SPREAD, RefinedPolicy
from vidrep.agents.scoring import held
from vidrep.agents.storage import save_policy
from vidrep.agents.vec_env import BatchVecEnv
from vidrep.agents.viewer import Viewer
from vidrep.data.observations import Arrays
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.nn.encoder import as_tensors
from vidrep.noise.spec import Noise

LARGEST_CHANGE = 0.01  # of the policy in one update, as a KL divergence; it stops at 1.5 times this


class RefiningEnv(BatchVecEnv):
    def __init__(self, env: BatchEnv, policy: RefinedPolicy, noise: Noise, hold: int) -> None:
        self._env, self.policy, self._noise, self.hold = env, policy, noise, hold
        self._convert = policy.actions.converter(env.action_space)
        self._history = History(env.count, policy.observation.history)
        size, levels = (classes := policy.taught.head.levels).shape
        if isinstance(env.action_space, spaces.MultiDiscrete):
            counts = classes.new_tensor(env.action_space.nvec.reshape(-1, 1))
            policy.correction.barred.copy_((classes >= counts).flatten())
        choices = (
            spaces.MultiDiscrete([levels] * size)
            if policy.actions.discrete
            else spaces.Box(-2 / SPREAD, 2 / SPREAD, (len(policy.actions.ranges),))
        )
        super().__init__(env.count, spaces.Box(-np.inf, np.inf, self.reset().shape[1:]), choices)

    def reset(self) -> NDArray[Any]:
        env = self._env
        env.seed(self.episode_seed)
        env.reset(env.rows)
        self._view = Viewer(env, self.policy.observation, self._noise, self.episode_seed)
        self._history.clear()
        read, self._plan = self._read(self._history.push(self._view(env.rows)))
        return read

    def step_async(self, actions: NDArray[Any]) -> None:
        chosen = torch.from_numpy(actions).to(self._plan.device)
        self._actions = self.policy.corrected(self._plan, chosen).cpu().numpy()

    def step_wait(self) -> VecEnvStepReturn:
        """An episode that ends within a plan is begun again when the plan is over."""
        env, infos = self._env, [dict[str, object]() for _ in range(self.num_envs)]
        rewards, over = np.zeros(env.count, np.float32), np.zeros(env.count, bool)

        def note_last(rows: Rows) -> None:
            if len(cut := rows[~over[rows]]):
                lasts = self._read(self._history.peek(self._view(cut), cut))[0]
                for row, last in zip(cut, lasts, strict=True):
                    infos[row] = {"TimeLimit.truncated": True, "terminal_observation": last}

        for place in range(self.policy.execute):
            step = held(env, self._convert(self._actions[:, place]), self.hold, note_last)
            rewards += (step.rewards + step.reward_noise) * ~over
            over |= step.ended
            anew = np.flatnonzero(over if place + 1 == self.policy.execute else step.ended)
            if len(anew):
                env.reset(anew)
                self._history.clear(anew)
            seen = self._history.push(self._view(env.rows))
        read, self._plan = self._read(seen)
        return read, rewards, over, infos

    @torch.no_grad()
    def _read(self, seen: Arrays) -> tuple[NDArray[Any], torch.Tensor]:
        tensors = as_tensors(self.policy.observation, seen, self.policy.ends.device)
        read, plan = self.policy.read(tensors)
        return read.cpu().numpy(), plan


class RefiningTrainer(PpoTrainer):
    env: RefiningEnv
    samples = False  # the score is of the agent as it will be used

    def _adopted(self) -> Policy:
        """Put the correction in the place of Stable-Baselines3's own actor."""
        actor, policy = self.model.policy, self.env.policy
        actor.mlp_extractor.policy_net, actor.action_net = policy.correction, nn.Identity()  # type: ignore[assignment]
        if not policy.actions.discrete:
            actor.log_std = policy.log_std
        actor.optimizer = torch.optim.Adam(actor.parameters(), eps=1e-5, fused=True)
        self.model.target_kl = LARGEST_CHANGE
        return policy

    def _learn(self, end: int, on_step: Any) -> None:
        """A new value function's advantages are noise, so in the first segment only it learns."""
        learns = end > self.ends[1] or end == self.ends[-1]
        self.env.policy.correction.requires_grad_(learns)
        self.env.policy.log_std.requires_grad_(learns)
        super()._learn(end, on_step)

    def _store(self, folder: Path, familiar: dict[str, Familiarity]) -> None:
        policy = self.env.policy
        notes = {
            "kind": "refined",
            "hidden": self.config.hidden,
            "taught": asdict(policy.taught.spec),
        }
        save_policy(folder, policy, familiar, notes)
