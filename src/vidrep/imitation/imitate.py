"""From a dataset to an agent."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidrep.agents.familiarity import REMEMBERED, Familiarity
from vidrep.agents.storage import POLICY, save_policy
from vidrep.core import folders, ranks
from vidrep.core.devices import pick_device
from vidrep.core.errors import check_names, require
from vidrep.core.files import PathLike
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans, some_frames_of
from vidrep.data.strays import without_strays
from vidrep.imitation.clone import Cloned, clone
from vidrep.imitation.focused import focused
from vidrep.imitation.hub_encoder import HubEncoder
from vidrep.imitation.inverse import inverse
from vidrep.imitation.latent import latent
from vidrep.imitation.lesson import Lesson
from vidrep.imitation.settings import ImitateSettings
from vidrep.imitation.sight import Sight
from vidrep.nn.encoder import Encoder
from vidrep.nn.networks import anchored, is_pretrained, network_hash
from vidrep.runs.results import ImitationSummary
from vidrep.runs.run import as_encoder, versions
from vidrep.runs.tensors import load_tensors, remove_checkpoints
from vidrep.training.launch import on_devices

METHODS: dict[str, Callable[[Lesson], Cloned]] = {
    "focused": focused,
    "clone": clone,
    "inverse": inverse,
    "latent": latent,
}
OUT_OF_MEMORY = "Lower --batch-size or --history, or import at a smaller --size."


def prepare(
    dataset: Dataset, encoder: PathLike | Encoder | None, config: ImitateSettings, device: str
) -> tuple[Callable[[Path], Lesson], Lesson, Settings]:
    """Check everything. Return what begins the lesson in a folder, the lesson, and its request."""
    hub = HubEncoder(dataset, config, device) if is_pretrained(config.architecture) else None
    pretrained = hub and hub.encoder if encoder is None else as_encoder(encoder, "cpu")
    require(
        pretrained is None or isinstance(pretrained, Encoder),
        "The encoder is saved with the agent, so it must be a run of `vidrep pretrain`. To train a "
        "network of your own, give --architecture my_file.py:MyNetwork.",
    )
    assert pretrained is None or isinstance(pretrained, Encoder)
    lesson = Lesson(without_strays(dataset), config, pretrained, pick_device(device))
    lesson.body(Sight(encoder=pretrained), lesson.observation.history, "trial")

    def begin(folder: Path) -> Lesson:
        lesson.folder = folder
        if hub:
            hub.fit(folder)
        return lesson

    return (
        begin,
        lesson,
        {
            "dataset": dataset.fingerprint,
            "encoder": None if hub or pretrained is None else pretrained.fingerprint(),
            "code": hub.code if hub else network_hash(anchored(config.architecture or "")),
            "settings": asdict(config) | {"noise": lesson.noise.specs()},
        },
    )


@on_devices
@enough_memory(OUT_OF_MEMORY)
def imitate(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    method: str = "focused",
    encoder: PathLike | Encoder | None = None,
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> ImitationSummary:
    """Train an agent into the folder `out`, or resume there. See `ImitateSettings`.

    With `devices`, a script must guard the call as for `study`.
    """
    check_names("method", METHODS, method)
    config, folder = build(ImitateSettings, settings).resolved(encoder is not None), Path(out)
    require(
        (method, config.head) != ("latent", "flow"),
        "`latent` decodes latent actions with a head of its own. Leave out --head.",
    )
    begin, lesson, request = prepare(open_dataset(data), encoder, config, device)
    request = {"method": method, **request}
    with ranks.claim(folder, "agent", request, overwrite) as (work, finished):
        if finished:
            load_tensors(work / POLICY)
            resumed_from = folders.read_manifest(work, "agent")["steps"]
        else:
            cloned = METHODS[method](begin(work))
            if ranks.is_first():
                _finish(lesson, cloned, request)
            resumed_from = lesson.budget.resumed_from
    summary = folders.summary(folder, "agent", ImitationSummary)
    summary["resumed_from"] = resumed_from
    if not summary["beats_guessing"]:
        say(
            "On held-out episodes the policy was not shown to beat guessing. Label more, or train "
            "longer."
        )
    return summary


def _finish(lesson: Lesson, cloned: Cloned, request: Settings) -> None:
    dataset, folder, policy = lesson.data.dataset, lesson.folder, cloned.policy
    source, familiar = Observations(dataset, policy.observation), {}
    spans = episode_spans(dataset)
    drawn = some_frames_of(spans, 4 * REMEMBERED // 3, np.random.default_rng(0))
    # An agent always checks the first frame, and a game's may look like none of the others.
    frames = np.union1d(drawn, spans[:8, 0])
    for name, geometry in policy.observation.cameras.items():
        each = familiar[name] = Familiarity(geometry)
        parts = (
            torch.from_numpy(source.whole(name)[part])
            for part in np.array_split(frames, -(-len(frames) // 32))
        )
        each.fit(torch.cat([each.thumbnails(part) for part in parts]))
    save_policy(folder, policy, familiar, {"kind": "cloned", **asdict(policy.spec)})
    outcome = {
        "observation": policy.observation.describe(),
        "episodes": len(dataset.episodes),
        "labelled_episodes": lesson.data.labelled_episodes,
        "discrete": lesson.levels.discrete,
        "foreground": policy.spec.encoder.foreground,
        "slow_features": policy.spec.encoder.features if cloned.sight.tag else None,
        "inverse": lesson.inverse,
        "steps": lesson.budget.steps,
        "seconds": round(lesson.budget.seconds, 1),
        "device": str(lesson.device),
        "versions": versions(),
    }
    folders.finish(folder, "agent", {**request, **cloned.error, **outcome})
    remove_checkpoints(folder)
