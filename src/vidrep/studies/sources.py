"""Where a study's cells get their data: a dataset that exists, or one collected for them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vidrep.agents.settings import RLSettings
from vidrep.collecting.behaviours import WALKS
from vidrep.collecting.policies import PPO_RANDOM_SHARE, is_function
from vidrep.collecting.settings import CollectSettings
from vidrep.core.errors import require, unknown_name
from vidrep.core.folders import read_manifest
from vidrep.core.settings import Settings, build, derive_seed, digest
from vidrep.data.geometry import parse_size
from vidrep.data.manifest import read_dataset_manifest
from vidrep.envs.registry import family, make_batch_env
from vidrep.noise.spec import Noise, parse_noise, sample_noise
from vidrep.studies.spec import Grid, Study, StudyDataset
from vidrep.studies.stages import EXISTING, Stage
from vidrep.studies.user_files import content
from vidrep.training.presets import ATARI_SHAPE

LISTS = ("camera", "vector", "input")  # left out when empty, so that stored studies keep their keys


@dataclass(frozen=True)
class Source:
    name: str
    data: Stage
    sample_noise: Noise
    env: str | None
    env_noise: Noise
    probing_data: Stage
    shapes: dict[str, tuple[int, ...] | None]
    """Of each camera's frames, wherever that could choose the default preset."""


def settings_of(cls: type, values: Settings, section: str, fixed: Settings) -> Any:
    for name in fixed:
        require(name not in values, f"{name} comes from the grid. Remove it from [{section}].")
    return build(cls, {**values, **fixed}, f"{section} setting")


def stage(
    study: Study, kind: str, title: str, settings: Any, inputs: dict[str, Stage], **config: object
) -> Stage:
    values = {n: x for n, x in asdict(settings).items() if n not in LISTS or x}
    if hashes := content(values, study.base):
        config["content"] = hashes
    return Stage(kind, title, {**config, "settings": values}, inputs, {"base": str(study.base)})


def recorded(study: Study, grid: Grid, dataset: StudyDataset, specs: Sequence[str]) -> Source:
    path = study.base / Path(dataset.path).expanduser()
    manifest, name = read_dataset_manifest(path), dataset.name or dataset.path
    require(
        manifest.labels or "probe" not in grid.evaluations or not grid.objectives,
        f'{name} has no labels to probe. Write evaluations = ["reconstruct"], or add labels.',
    )
    data = Stage(EXISTING, name, {"dataset": manifest.fingerprint}, paths={"data": str(path)})
    drawn = sample_noise(specs, manifest.noise)
    in_env = parse_noise(manifest.noise if dataset.env_noise is None else dataset.env_noise)
    if specs:
        in_env = dataclasses.replace(in_env, gaussian=drawn.gaussian, mask=drawn.mask)
    return Source(
        name,
        data,
        drawn,
        dataset.env,
        in_env,
        data,
        {n: x.shape for n, x in manifest.cameras.items()},
    )


def simulated(
    study: Study, grid: Grid, env: str, noise_name: str, noise: Noise, seed: int
) -> Source:
    # Settings that leave the same in the stored frames share a dataset.
    fixed = {"seed": seed, "noise": noise.in_frames().specs()}
    settings = settings_of(CollectSettings, grid.settings["collect"], "collect", fixed)
    inputs, policy, share = {}, settings.policy, PPO_RANDOM_SHARE
    if policy == "trained":
        values = {"observe": "pixels", **grid.settings["behaviour"]}
        played = build(RLSettings, values, "behaviour setting").resolved(env, study.defaults)
        inputs["policy"] = stage(study, "rl", f"{env}, for collecting", played, {}, env=env)
    elif is_function(policy):
        share = 0
    elif policy and (path := study.base / policy).is_dir():
        manifest = read_manifest(path, "agent")
        policy, share = digest(manifest), 0 if "method" in manifest else share
        inputs["policy"] = Stage(EXISTING, path.name, {}, paths={"data": str(path)})
    elif policy not in (known := [None, "random", *(WALKS if env == "gridworld" else ())]):
        raise unknown_name("policy", policy, [*filter(None, known), "trained", "FILE.py:NAME"])
    share = share if settings.random_share is None else settings.random_share
    settings = dataclasses.replace(settings, policy=policy, random_share=share)
    title = f"{env}, {noise_name}, seed {seed}"
    probing = data = stage(study, "collect", title, settings, inputs, env=env)
    if own := grid.settings["probe_collect"]:
        fixed["seed"] = derive_seed(seed, "probing")
        values = asdict(settings_of(CollectSettings, own, "probe_collect", fixed))
        require("policy" not in own, "probe_collect uses the policy of [collect]. Remove its own.")
        changed = dataclasses.replace(settings, **{name: values[name] for name in (*own, "seed")})
        probing = stage(study, "collect", f"{title}, for probing", changed, inputs, env=env)
    return Source(
        env, data, noise.per_sample(), env, noise, probing, {"": _frame_shape(env, settings.size)}
    )


@cache
def _frame_shape(env: str, size: str | None) -> tuple[int, ...] | None:
    kind = family(env)
    if size:
        return parse_size(size)[::-1]
    if kind == "gym":
        with make_batch_env(env, 1, Noise()) as made:
            return made.frame_shape
    return ATARI_SHAPE if kind == "atari" else None
