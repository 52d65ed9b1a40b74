"""From a dataset to an agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from vidrep.agents.familiarity import REMEMBERED, Familiarity
from vidrep.agents.policy import InputSpec
from vidrep.agents.storage import GUESSES, POLICY, save_policy
from vidrep.collecting.practice import PracticeRequest, steps_in
from vidrep.core import folders, ranks
from vidrep.core.contents import own
from vidrep.core.errors import check_names, require
from vidrep.core.files import PathLike
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build
from vidrep.data.columns import INPUT
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans, some_frames_of
from vidrep.data.trained_steps import trained_steps
from vidrep.imitation.baselines import CLONE, INVERSE, clone, inverse
from vidrep.imitation.budget import Stage
from vidrep.imitation.clone import Cloned, held_out_error, planned
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.latent import LATENT_STAGES, latent
from vidrep.imitation.pipeline import FROZEN, TUNED, pipeline
from vidrep.imitation.preparing import OUT_OF_MEMORY, prepare
from vidrep.imitation.settings import PIPELINE, REPLACED, ImitateSettings
from vidrep.imitation.stages import Stages
from vidrep.nn.encoder import Encoder
from vidrep.runs.results import ActionError, ImitationSummary
from vidrep.runs.run import versions
from vidrep.runs.tensors import load_tensors, remove_checkpoints, save_tensors
from vidrep.training.launch import on_devices


class Method(NamedTuple):
    run: Callable[[Stages, Demonstrations, Encoder | None], Cloned]
    plan: Callable[[bool], Mapping[str, Stage]]
    """Gives its stages, for an encoder that is tuned or not."""


METHODS = {
    PIPELINE: Method(pipeline, lambda tunes: TUNED if tunes else FROZEN),
    "clone": Method(clone, lambda _: CLONE),
    "inverse": Method(inverse, lambda _: INVERSE),
    "latent": Method(latent, lambda _: LATENT_STAGES),
}


@on_devices
@enough_memory(OUT_OF_MEMORY)
def imitate(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    method: str = PIPELINE,
    encoder: PathLike | Encoder | None = None,
    env: str | None = None,
    practice: int | None = None,
    env_noise: str | Sequence[str] = (),
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> ImitationSummary:
    """Train an agent into the folder `out`, or resume there. `vidrep.imitate` adds its report."""
    require(
        method != REPLACED, f"`{PIPELINE}` has replaced `{REPLACED}`. Give that method instead."
    )
    check_names("method", METHODS, method)
    asked, folder = build(ImitateSettings, settings), Path(out)
    plan, practising = METHODS[method].plan, PracticeRequest.of(env, practice, env_noise)
    work = prepare(open_dataset(data), method, plan, encoder, asked, device, practising)
    request: Settings = {"method": method, **work.request}
    earlier = {"method": REPLACED if method == PIPELINE else method, **work.as_format_2(asked)}
    request = work.request_in(folder, "agent", request, earlier, overwrite)
    with ranks.claim(folder, "agent", request, overwrite) as (place, finished):
        if finished:
            load_tensors(place / POLICY)
            resumed_from = folders.read_manifest(place, "agent")["steps"]
        else:
            stages, divided, shared = work.begin(place)
            _introduce(stages)
            cloned = METHODS[method].run(stages, divided, shared)
            cloned = cloned._replace(data=cloned.data.as_judged())
            error = held_out_error(cloned.data, planned(stages, cloned.data, cloned.policy))
            if ranks.is_first():
                _finish(place, stages, cloned, error, request)
            resumed_from = round(stages.budget.resumed_from)
    summary = folders.summary(folder, "agent", ImitationSummary)
    summary["resumed_from"] = resumed_from
    return summary


def _introduce(stages: Stages) -> None:
    config, reads = stages.config, stages.observation.describe()
    say(
        f"The agent is given {reads}. Its {config.head or 'levels'} head predicts {config.chunk} "
        f"action{'s' * (config.chunk > 1)}, and the agent takes {config.execute}."
    )


def _finish(
    folder: Path, stages: Stages, cloned: Cloned, error: ActionError, request: Settings
) -> None:
    policy, data, dataset = cloned.policy, cloned.data, cloned.data.dataset
    familiar = _familiar(dataset, policy.observation)
    readings = {name: _reading(dataset, INPUT + name) for name in policy.observation.inputs}
    spec = replace(policy.spec, readings=readings)
    save_policy(folder, policy, familiar, {"kind": "cloned", **asdict(spec)})
    shown = dataset.practice_start
    if not data.labelled_episodes:  # for `evaluate`
        guesses = {"values": data.actions.values[:shown], "known": data.actions.known[:shown]}
        save_tensors(
            own(folder, GUESSES), {"actions": {k: torch.tensor(x) for k, x in guesses.items()}}
        )
    outcome = {
        "settings": asdict(stages.config) | {"noise": stages.noise.specs()},
        "observation": policy.observation.describe(),
        "episodes": int((dataset.starts[1:] <= shown).sum()),
        "trained_steps": trained_steps(dataset, policy.observation, data.held_out),
        "practice_steps": steps_in(request),
        "labelled_episodes": data.labelled_episodes,
        "held_out": np.unique(dataset.episode_of(data.scored)).tolist(),
        "discrete": data.actions.type.discrete,
        "foreground": policy.spec.encoder.foreground,
        "slow_features": policy.spec.encoder.features if stages.config.slow else None,
        "choices": stages.choices,
        "inverse": cloned.inverse,
        "steps": round(stages.budget.spent),
        "seconds": round(stages.budget.seconds, 1),
        "device": str(stages.device),
        "versions": versions(),
    }
    folders.finish(folder, "agent", {**request, **error, **outcome})
    remove_checkpoints(folder)


def _reading(dataset: Dataset, column: str) -> InputSpec:
    values, names = dataset.column(column).values, (x.name for x in dataset.components[column])
    ends = zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
    return InputSpec(tuple(names), tuple(ends))


def _familiar(dataset: Dataset, observation: ObservationSpec) -> dict[str, Familiarity]:
    source, familiar = Observations(dataset, observation), {}
    spans = episode_spans(dataset)
    drawn = some_frames_of(spans, 4 * REMEMBERED // 3, np.random.default_rng(0))
    # An agent always checks the first frame, and a game's may look like none of the others.
    frames = np.union1d(drawn, spans[:8, 0])
    for name, geometry in observation.cameras.items():
        each = familiar[name] = Familiarity(geometry)
        parts = (
            torch.from_numpy(source.whole(name)[part])
            for part in np.array_split(frames, -(-len(frames) // 32))
        )
        each.fit(torch.cat([each.thumbnails(part) for part in parts]))
    return familiar
