"""Stable-Baselines3's PPO on a frozen encoder.

Training runs in up to ten legs, each seeded by its number, begun with new episodes, and followed by
a score and a checkpoint. A resumed run therefore equals an unbroken one without saving a simulator.
"""

import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from vidrep.agents.agent import POLICY, Agent, policy_arguments
from vidrep.agents.observer import Senses
from vidrep.agents.scoring import score
from vidrep.agents.settings import RLSettings
from vidrep.agents.vec_env import TrainingEnv
from vidrep.core import folders
from vidrep.core.devices import pick_device
from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.limits import enough_memory
from vidrep.core.progress import progress
from vidrep.core.settings import build, derive_seed, digest
from vidrep.envs.batch import BatchEnv
from vidrep.envs.registry import make_batch_env
from vidrep.nn.encoder import Encoder
from vidrep.noise.spec import parse_noise
from vidrep.runs.metrics import Metrics, read_metrics
from vidrep.runs.run import EncoderLike, as_encoder, read_encoder, versions
from vidrep.runs.tensors import (
    CHECKPOINT,
    load_tensors,
    optimiser_tensors,
    restore_optimiser,
    save_tensors,
)

LEGS = 10
GIF = "episodes.gif"


@enough_memory("Lower --envs, --rollout, --frame-stack or --hidden.")
def rl(
    run: EncoderLike | None,
    env: str,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train PPO in `env`, or resume, and return its score and curve. See `RLSettings`.

    `run` is a run's folder or any module; it is None when observing pixels or the true state.
    `out` defaults to a folder, named for the settings, under `RUN/agents` or else `vidrep-agents`.
    """
    config: Any = build(RLSettings, settings).resolved(env)
    noise = parse_noise(config.noise)
    require(
        (run is None) != (config.observe == "encoder"),
        "Give either a run whose encoder the agent sees through, or --observe pixels or state.",
    )
    encoder = None if run is None else as_encoder(run, device)
    senses = Senses(config.observe, encoder, config.frame_stack, noise.per_sample())
    # Small policies are faster on the CPU; the device is for convolutions.
    policy_device = pick_device(device if config.observe == "pixels" else "cpu")
    request = {
        "env": env,
        "encoder": None if encoder is None else encoder.fingerprint(),
        "settings": asdict(config) | {"noise": noise.specs()},
    }
    folder = Path(out) if out else _default_folder(run, env, request)
    with make_batch_env(env, config.envs, noise) as simulator:
        training_env = TrainingEnv(simulator, senses)
        with folders.claim(folder, "agent", request, overwrite) as work:
            if folders.is_finished(work):
                load_tensors(work / POLICY)
                if isinstance(encoder, Encoder):
                    read_encoder(work)
            else:
                learner = _Learner(training_env, simulator, senses, config, str(policy_device))
                learner.train(work)
                learner.agent.save(work)
                curve = [_without(row, "split") for row in read_metrics(work)]
                outcome = {
                    **_without(curve[-1], "step"),
                    "steps": curve[-1]["step"],
                    "curve": curve,
                    "action_space": str(simulator.action_space),
                    "frame_shape": simulator.frame_shape,
                    "versions": versions(),
                }
                folders.finish(work, "agent", request | outcome)
                (work / CHECKPOINT).unlink()
    return folders.summary(folder, "agent")


class _Learner:
    def __init__(
        self, env: TrainingEnv, simulator: BatchEnv, senses: Senses, config: Any, device: str
    ) -> None:
        self.env, self.simulator, self.config = env, simulator, config
        per_rollout = config.envs * config.rollout
        rollouts = math.ceil(config.steps / per_rollout)
        self.ends = sorted({per_rollout * math.ceil(rollouts * n / LEGS) for n in range(LEGS + 1)})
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
            policy_kwargs=policy_arguments(senses, simulator.frame_shape, config.hidden),
            seed=derive_seed(config.seed, "policy"),
            device=device,
        )
        self.model.set_logger(Logger(None, []))
        self.agent = Agent(self.model.policy, senses)

    def train(self, folder: Path) -> None:
        model, config, total = self.model, self.config, self.ends[-1]
        if (folder / CHECKPOINT).exists():
            self._restore(folder / CHECKPOINT)
        metrics, done = Metrics(folder, model.num_timesteps), model.num_timesteps
        with progress("PPO", total, done) as advance:
            note = ""

            def on_step(*_: Any) -> bool:
                advance(config.envs, note)
                return True

            for end in self.ends:
                if done and end <= done:
                    continue
                if end:
                    self.env.episode_seed = derive_seed(config.seed, "training", end)
                    model.set_random_seed(derive_seed(config.seed, "updates", end))
                    model.set_env(self.scaled, force_reset=True)
                    model.learn(end - model.num_timesteps, on_step, None, reset_num_timesteps=False)  # type: ignore[arg-type]
                episodes = config.episodes if end == total else math.ceil(config.episodes / 4)
                seed, gif = derive_seed(config.seed, "scoring", end), folder / GIF
                result = score(
                    self.agent, self.simulator, episodes, seed, gif if end == total else None
                )
                metrics.write(end, "score", result)
                self._save(folder / CHECKPOINT)
                note = f"return {result['return']:.3g}"

    def _rate(self, per_rollout: int) -> Callable[[float], float]:
        def rate(_: float) -> float:
            # SB3's own measure of progress starts again with each leg.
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


def _default_folder(run: EncoderLike | None, env: str, request: dict[str, Any]) -> Path:
    parent = (
        Path("vidrep-agents") if run is None or isinstance(run, nn.Module) else Path(run) / "agents"
    )
    readable = "".join(char if char.isalnum() else "-" for char in env)
    return parent / f"{readable}-{digest(request)[:8]}"


def _without(row: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != key}
