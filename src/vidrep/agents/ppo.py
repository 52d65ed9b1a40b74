"""Stable-Baselines3's PPO on a frozen encoder."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

from vidrep.agents.action_scaling import spell_space
from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.agents.ppo_policy import PolicyInput
from vidrep.agents.ppo_training import PpoTrainer
from vidrep.agents.refined_policy import RefinedPolicy
from vidrep.agents.refining import RefiningEnv, RefiningTrainer
from vidrep.agents.settings import RLSettings
from vidrep.agents.storage import GUESSES, POLICY, load_agent, stored_fingerprint
from vidrep.agents.vec_env import TrainingEnv
from vidrep.agents.viewer import drawing_size
from vidrep.core import folders
from vidrep.core.contents import own
from vidrep.core.devices import all_seeded, pick_device
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike, kind_of
from vidrep.core.limits import enough_memory
from vidrep.core.migrations import DEFAULTS
from vidrep.core.settings import Settings, build, derive_seed, digest, without_unset
from vidrep.envs.batch import BatchEnv
from vidrep.envs.registry import make_batch_env, steps_to_hold
from vidrep.nn.encoder import Encoder
from vidrep.noise.spec import parse_noise
from vidrep.runs.metrics import read_metrics
from vidrep.runs.results import PpoSummary
from vidrep.runs.run import EncoderLike, as_encoder, read_encoder, versions
from vidrep.runs.tensors import CHECKPOINT, load_tensors


@enough_memory("Lower --envs, --rollout, --frame-stack or --hidden.")
def rl(
    run: EncoderLike | None,
    env: str,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> PpoSummary:
    """Train PPO in `env`, or resume, and return its score and curve. See `RLSettings`.

    `run` is a run's folder, any module, or the folder of an imitating agent to go on from. It is
    None when observing pixels or the true state.
    `out` defaults to a folder, named for the settings, under `RUN/agents` or else `vidrep-agents`.
    """
    defaults = folders.defaults_of(Path(out) if out else None, overwrite)
    if isinstance(run, str | os.PathLike) and kind_of(Path(run)) == "agent":
        config: Any = build(RLSettings, settings).resolved(env, defaults, taught=True)
        return _refine(Path(run), env, out, config, pick_device(device), overwrite, defaults)
    config = build(RLSettings, settings).resolved(env, defaults)
    noise = parse_noise(config.noise)
    require(
        (run is None) != (config.observe == "encoder"),
        "Give either a run whose encoder the agent sees through, or --observe pixels or state.",
    )
    require(
        config.observe != "state" or env == "gridworld",
        "Only gridworld has a true state to observe. Use an encoder or pixels.",
    )
    encoder = None if run is None else as_encoder(run, device)
    # Small policies are faster on the CPU; the device is for convolutions.
    place = pick_device(device if config.observe == "pixels" else "cpu")
    request = {
        "env": env,
        "encoder": None if encoder is None else encoder.fingerprint(),
        "settings": without_unset(asdict(config)) | {"noise": noise.specs()},
    }
    folder = Path(out) if out else _default_folder(run, env, request)
    size = drawing_size(encoder.observation) if encoder else None
    with (
        make_batch_env(env, config.envs, noise, size, config.action_repeat or 1) as simulator,
        all_seeded(derive_seed(config.seed, "policy"), place),
    ):
        defaults |= folders.defaults_of(folder, overwrite)
        given = PolicyInput(
            config.observe,
            encoder,
            simulator.frame_shape,
            config.frame_stack,
            **defaults.get("ppo", {}),
        )
        training_env = TrainingEnv(simulator, given, noise.per_sample())
        with folders.claim(folder, "agent", request, overwrite, defaults) as work:
            if folders.is_finished(work):
                load_tensors(work / POLICY)
                if isinstance(encoder, Encoder):
                    read_encoder(work)
            else:
                arguments = given.arguments(config.hidden)
                PpoTrainer(training_env, simulator, arguments, config, place).train(work)
                _finish(work, simulator, {**request, DEFAULTS: defaults})
    return folders.summary(folder, "agent", PpoSummary)


def _refine(
    agent: Path,
    env: str,
    out: PathLike | None,
    config: Any,
    device: torch.device,
    overwrite: bool,
    defaults: folders.Defaults,
) -> PpoSummary:
    taught, noise = load_agent(agent).policy, parse_noise(config.noise)
    if not isinstance(taught, ClonedPolicy):
        raise VidrepError(f"{agent} has learnt by PPO already. Give an agent of `vidrep imitate`.")
    require(
        (config.observe, config.frame_stack, config.action_repeat) == ("encoder", 1, None),
        "An agent has its own view and timing. Leave out --observe, --frame-stack and "
        "--action-repeat.",
    )
    settings = without_unset(asdict(config)) | {"noise": noise.specs()}
    request = {
        "env": env,
        "encoder": None,
        "taught": stored_fingerprint(agent),
        "settings": settings,
    }
    folder = Path(out) if out else _default_folder(agent, env, request)
    require(folder.resolve() != agent.resolve(), f"{folder} is the agent. Choose another --out.")
    hold = steps_to_hold(env, taught.actions.repeat)
    size, repeat = drawing_size(taught.observation), taught.actions.repeat // hold
    with (
        make_batch_env(env, config.envs, noise, size, repeat) as simulator,
        all_seeded(derive_seed(config.seed, "policy"), device),
    ):
        policy = RefinedPolicy(taught, config.hidden).to(device)
        training_env = RefiningEnv(simulator, policy, noise.per_sample(), hold)
        with folders.claim(folder, "agent", request, overwrite, defaults) as work:
            if not folders.is_finished(work):
                arguments = {"net_arch": [config.hidden] * 2, "activation_fn": nn.ReLU}
                RefiningTrainer(training_env, simulator, arguments, config, device).train(work)
                if (agent / GUESSES).exists():
                    shutil.copyfile(agent / GUESSES, own(work, GUESSES))
                lesson = folders.read_manifest(agent, "agent")  # for `evaluate`
                _finish(work, simulator, {**request, "teaching": lesson, DEFAULTS: defaults})
    return folders.summary(folder, "agent", PpoSummary)


def _finish(folder: Path, simulator: BatchEnv, description: Settings) -> None:
    spaces = {
        "action_space": spell_space(simulator.action_space),
        "frame_shape": simulator.frame_shape,
    }
    curve = [{k: x for k, x in row.items() if k != "split"} for row in read_metrics(folder)]
    last = dict(curve[-1])
    outcome = {"steps": last.pop("step"), **last, "curve": curve, "versions": versions()}
    folders.finish(folder, "agent", {**description, **spaces, **outcome})
    (folder / CHECKPOINT).unlink()


def _default_folder(run: EncoderLike | None, env: str, request: Settings) -> Path:
    parent = (
        Path("vidrep-agents") if run is None or isinstance(run, nn.Module) else Path(run) / "agents"
    )
    readable = "".join(char if char.isalnum() else "-" for char in env)
    return parent / f"{readable}-{digest(request)[:8]}"
