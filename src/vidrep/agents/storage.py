"""Save and load agents, without pickles. `LOADERS` lists the kinds of policy."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from torch import Tensor, nn

from vidrep.agents.action_scaling import ActionScaling, parse_space
from vidrep.agents.agent import Agent
from vidrep.agents.cloned_policy import ClonedPolicy, ClonedSpec
from vidrep.agents.familiarity import Familiarity
from vidrep.agents.policy import Policy
from vidrep.agents.refined_policy import RefinedPolicy
from vidrep.core import folders
from vidrep.core.devices import pick_device, seeded
from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.migrations import defaults_in
from vidrep.core.settings import Settings, build, digest
from vidrep.nn.encoder import weights_hash
from vidrep.runs.results import PpoSummary
from vidrep.runs.run import ENCODER, read_encoder, rebuilt
from vidrep.runs.tensors import damaged, load_tensors, save_tensors

POLICY = "policy.safetensors"
GUESSES = "guesses.safetensors"  # of an agent whose demonstrations have no true actions
Weights = Mapping[str, Tensor]


def save_policy(
    folder: Path,
    module: nn.Module,
    familiar: Mapping[str, Familiarity],
    notes: Settings | None = None,
) -> None:
    """`notes` has the policy's `kind`, which is PPO's if it is left out, and what rebuilds it."""
    looks = {f"camera {place}": each.tensors for place, each in enumerate(familiar.values())}
    save_tensors(folder / POLICY, {"policy": module.state_dict(), **looks}, notes)


def load_agent(
    path: PathLike, device: str = "cpu", *, sample: bool = False, seed: int = 0
) -> Agent:
    """Load an agent of any kind. It takes its likeliest actions, unless told to `sample`."""
    folder = Path(path)
    folders.read_manifest(folder, "agent")
    groups, notes = load_tensors(folder / POLICY)
    try:
        with seeded(0):
            policy = LOADERS[notes.get("kind", "ppo")](folder, groups["policy"], notes)
    except (KeyError, RuntimeError) as error:
        raise damaged(folder / POLICY) from error
    familiar = {
        name: Familiarity(geometry, groups[f"camera {place}"])
        for place, (name, geometry) in enumerate(policy.observation.cameras.items())
        if f"camera {place}" in groups
    }
    return Agent(
        policy.requires_grad_(False).eval().to(pick_device(device)), familiar, sample, seed
    )


def stored_fingerprint(folder: Path) -> str:
    """Name an agent by its files' weights, as the datasets that it collected record it."""
    encoder = read_encoder(folder).fingerprint() if (folder / ENCODER).exists() else None
    return digest([weights_hash(load_tensors(folder / POLICY)[0]["policy"]), encoder])


def _cloned(folder: Path, weights: Weights, notes: Settings) -> Policy:
    described = {name: value for name, value in notes.items() if name != "kind"}
    if described.pop("flow", False):  # format 2
        described["head"] = "flow"
    spec = build(ClonedSpec, described)
    policy = ClonedPolicy(spec, rebuilt(spec.encoder, folder))
    policy.load_state_dict(weights)
    return policy


def _refined(folder: Path, weights: Weights, notes: Settings) -> Policy:
    described: Any = notes
    spec = build(ClonedSpec, described["taught"])
    policy = RefinedPolicy(ClonedPolicy(spec, rebuilt(spec.encoder, folder)), described["hidden"])
    policy.load_state_dict(weights)
    return policy


def _ppo(folder: Path, weights: Weights, notes: Settings) -> Policy:
    from stable_baselines3.common.policies import ActorCriticPolicy

    from vidrep.agents.ppo_policy import PolicyInput, PpoPolicy

    summary = folders.summary(folder, "agent", PpoSummary)
    settings, (height, width, channels) = summary["settings"], summary["frame_shape"]
    encoded = settings["observe"] == "encoder"
    quirks = defaults_in(folders.read_manifest(folder, "agent")).get("ppo", {})
    require(
        not encoded or (folder / ENCODER).exists(),
        f"The policy in {folder} sees through your own module, which is not saved with it. "
        "Use a policy trained on a vidrep run, or on pixels.",
    )
    encoder = read_encoder(folder) if encoded else None
    given = PolicyInput(
        settings["observe"], encoder, (height, width, channels), settings["frame_stack"], **quirks
    )
    scaling = ActionScaling(parse_space(summary["action_space"]), given.rescale)
    size = weights["mlp_extractor.policy_net.0.weight"].shape[1]
    vectors = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
    arguments = given.arguments(settings["hidden"])
    actor = ActorCriticPolicy(vectors, scaling.learnt_space, lambda _: 0.0, **arguments)
    actor.load_state_dict(weights)
    return PpoPolicy(actor, given, scaling, settings.get("action_repeat") or 1)


LOADERS: dict[str, Callable[[Path, Weights, Settings], Policy]] = {
    "ppo": _ppo,
    "cloned": _cloned,
    "refined": _refined,
}
