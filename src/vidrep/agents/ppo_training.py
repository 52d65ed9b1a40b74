"""Run PPO in up to ten segments, each followed by a score and a checkpoint.

A segment is seeded by its number and begins with new episodes. A resumed run therefore equals an
unbroken one, without saving a simulator.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from vidrep.agents.agent import Agent
from vidrep.agents.familiarity import REMEMBERED, Familiarity
from vidrep.agents.policy import Policy
from vidrep.agents.ppo_policy import PpoPolicy
from vidrep.agents.scoring import roll_out
from vidrep.agents.storage import save_policy
from vidrep.core.contents import own
from vidrep.core.devices import all_seeded
from vidrep.core.errors import VidrepError
from vidrep.core.progress import progress
from vidrep.core.settings import derive_seed
from vidrep.data.films import save_film
from vidrep.data.observations import Arrays
from vidrep.envs.batch import BatchEnv
from vidrep.nn.encoder import Encoder
from vidrep.noise.spec import parse_noise
from vidrep.runs.metrics import Metrics
from vidrep.runs.results import Score
from vidrep.runs.run import save_encoder
from vidrep.runs.tensors import (
    CHECKPOINT,
    load_tensors,
    optimiser_tensors,
    restore_optimiser,
    save_tensors,
)

SEGMENTS = 10
GIF, GIF_FRAMES = "episodes.gif", 120


class PpoTrainer:
    samples = True
    """Whether the agent samples its actions when it is scored."""

    def __init__(
        self,
        env: Any,
        simulator: BatchEnv,
        arguments: dict[str, Any],
        config: Any,
        device: torch.device,
    ) -> None:
        """`env` is a `TrainingEnv`, and `arguments` are for Stable-Baselines3's policy."""
        self.env, self.simulator, self.config = env, simulator, config
        per_rollout = config.envs * config.rollout
        rollouts = math.ceil(config.steps / per_rollout)
        shares = range(SEGMENTS + 1)
        self.ends = sorted({per_rollout * math.ceil(rollouts * n / SEGMENTS) for n in shares})
        # Scaling rewards by the spread of returns lets one set of defaults serve every task.
        self.scaled = VecNormalize(env, norm_obs=False, gamma=config.gamma)
        self.model: PPO = PPO(
            "MlpPolicy",
            self.scaled,
            learning_rate=self._rate(per_rollout),
            n_steps=config.rollout,
            batch_size=min(config.batch_size, per_rollout),
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            ent_coef=config.entropy,
            policy_kwargs=arguments,
            device=device,
        )
        self.model.set_logger(Logger(None, []))
        self.agent = Agent(self._adopted(), sample=self.samples)

    def _adopted(self) -> Policy:
        """Return a policy that shares its weights with the model's."""
        repeat = self.config.action_repeat or 1
        return PpoPolicy(self.model.policy, self.env.given, self.env.scaling, repeat)

    def _store(self, folder: Path, familiar: dict[str, Familiarity]) -> None:
        save_policy(folder, self.model.policy, familiar)
        if isinstance(self.env.given.encoder, Encoder):
            save_encoder(folder, self.env.given.encoder)

    def train(self, folder: Path) -> None:
        """Train to the end, and save the policy."""
        model, config, total = self.model, self.config, self.ends[-1]
        if (folder / CHECKPOINT).exists():
            self._restore(folder / CHECKPOINT)
        metrics, done = Metrics(folder, model.num_timesteps), model.num_timesteps
        with progress("PPO", total, "steps", done) as advance:
            note = ""

            def on_step(*_: Any) -> bool:
                advance(config.envs, note)
                return True

            for end in self.ends:
                if done and end <= done:
                    continue
                if end:
                    self._learn(end, on_step)
                result = self._conclude(folder) if end == total else self._score(end, 4)
                metrics.write(end, "score", result)
                self._save(folder / CHECKPOINT)
                note = f"return {result['return']:.3g}"
        if done == total:  # stopped after the last checkpoint
            self._conclude(folder)

    def _learn(self, end: int, on_step: Any) -> None:
        model, seed = self.model, self.config.seed
        self.env.episode_seed = derive_seed(seed, "training", end)
        diverged = VidrepError(
            f"PPO diverged before step {end:,}: its outputs are no longer finite. Lower "
            "--learning-rate, with a new --out, and check that rewards are finite."
        )
        with all_seeded(derive_seed(seed, "updates", end), model.device):
            model.set_env(self.scaled, force_reset=True)
            try:
                model.learn(end - model.num_timesteps, on_step, None, reset_num_timesteps=False)  # type: ignore[arg-type]
            except (ValueError, RuntimeError) as error:
                # How PyTorch's distributions refuse NaN, with their checks on and with them off.
                if "satisfy the constraint" in str(error) or "`nan`" in str(error):
                    raise diverged from error
                raise
        if not all(each.abs().max() < 1e10 for each in model.policy.parameters()):
            raise diverged

    def _score(
        self, end: int, fewer: int, watch: Callable[[Arrays], None] = lambda _: None
    ) -> Score:
        config = self.config
        episodes = math.ceil(config.episodes / fewer)
        seed = derive_seed(config.seed, "scoring", end)
        noise = parse_noise(config.noise).per_sample()
        hold = self.env.hold
        return roll_out(
            self.agent, self.simulator, episodes, noise, seed, watch, lambda _: None, hold
        ).score()

    def _conclude(self, folder: Path) -> Score:
        """Take the final score, and with it a film and what the agent's frames look like."""
        familiar = {n: Familiarity(each) for n, each in self.agent.observation.cameras.items()}
        film: list[NDArray[np.uint8]] = []
        seen: list[dict[str, torch.Tensor]] = []
        steps, every = 0, 1

        def watch(observation: Arrays) -> None:
            nonlocal steps, every
            if len(film) < GIF_FRAMES:
                film.append(self.simulator.frames(self.simulator.rows[:1])[0])
            if steps % every == 0:
                frames = {name: torch.from_numpy(observation[name][:8]) for name in familiar}
                seen.append({name: familiar[name].thumbnails(x) for name, x in frames.items()})
                if len(seen) * min(8, self.config.envs) >= 2 * REMEMBERED:
                    seen[:], every = seen[::2], 2 * every
            steps += 1

        result = self._score(self.ends[-1], 1, watch)
        for name, each in familiar.items():
            each.fit(torch.stack([step[name] for step in seen], dim=1).flatten(0, 1))
        save_film(own(folder, GIF), film, 5)
        self._store(folder, familiar)
        return result

    def _rate(self, per_rollout: int) -> Callable[[float], float]:
        def rate(_: float) -> float:
            # SB3's own measure of progress starts again with each segment.
            done = self.model.num_timesteps - per_rollout if hasattr(self, "model") else 0
            return float(self.config.learning_rate * (1 - done / self.ends[-1]))

        return rate

    def _save(self, path: Path) -> None:
        policy, spread = self.model.policy, self.scaled.ret_rms
        groups = {"policy": policy.state_dict(), "optimiser": optimiser_tensors(policy.optimizer)}
        returns = [float(spread.mean), float(spread.var), float(spread.count)]
        save_tensors(path, groups, {"steps": self.model.num_timesteps, "returns": returns})

    def _restore(self, path: Path) -> None:
        groups, notes = load_tensors(path)
        self.model.policy.load_state_dict(groups["policy"])
        restore_optimiser(self.model.policy.optimizer, groups.get("optimiser", {}))
        self.model.num_timesteps = notes["steps"]
        spread, (mean, variance, count) = self.scaled.ret_rms, notes["returns"]
        spread.mean, spread.var, spread.count = np.array(mean), np.array(variance), count
