"""Write an inverse model's guesses into a copy of a dataset, apart from its true actions."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired

import numpy as np

from vidrep.collecting.practice import PracticeRequest, steps_in
from vidrep.core import folders
from vidrep.core.contents import record
from vidrep.core.errors import require
from vidrep.core.files import PathLike, atomic, write_bytes
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build, fill
from vidrep.data import shards
from vidrep.data.columns import ACTION, GUESS, Column
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.manifest import finish_dataset
from vidrep.imitation.action_error import action_error
from vidrep.imitation.budget import Stage
from vidrep.imitation.clone import held_out_error
from vidrep.imitation.encoders import seen_by
from vidrep.imitation.inverse import InverseModel, best_guesser
from vidrep.imitation.pipeline import GUESSING
from vidrep.imitation.preparing import OUT_OF_MEMORY, Prepared, prepare
from vidrep.imitation.settings import PIPELINE, ImitateSettings, LabelSettings
from vidrep.importing.inheriting import recordings_of
from vidrep.nn.encoder import Encoder
from vidrep.runs.results import ActionError
from vidrep.runs.tensors import remove_checkpoints

FORMAT_2_STEPS = 2000
TUNING = {"tune": Stage(2000)}


class Labelled(ActionError):
    path: str
    guessed_episodes: int
    labelled_episodes: int
    discrete: bool
    practice_steps: NotRequired[int]
    score: float
    """On held-out episodes: the accuracy of discrete guesses, or the R² of continuous ones."""
    chance: float
    """The score of always giving the commonest or the mean action."""


@enough_memory(OUT_OF_MEMORY)
def label(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    encoder: PathLike | Encoder | None = None,
    env: str | None = None,
    practice: int | None = None,
    env_noise: str | Sequence[str] = (),
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> Labelled:
    """Guess the missing actions, into the new dataset `out`, or resume. See `LabelSettings`."""
    dataset, folder = open_dataset(data), Path(out)
    require(
        folder.resolve() != dataset.path.resolve(),
        f"{folder} is the dataset itself. Choose another --out.",
    )
    asked = build(ImitateSettings, vars(build(LabelSettings, settings)))
    if GUESS in dataset.types:  # earlier guesses are replaced, not learnt from
        old = dataset.column(GUESS)
        dataset = dataset.with_column(GUESS, Column(old.type, old.values, np.zeros_like(old.known)))
    work = prepare(
        dataset,
        PIPELINE,
        lambda _: GUESSING | (TUNING if asked.tune else {}),
        encoder,
        asked,
        device,
        PracticeRequest.of(env, practice, env_noise),
    )
    require(
        work.practising or len(work.data.unknown),
        f"Every step of {dataset.path} has its action, so there is nothing to guess.",
    )
    earlier = work.as_format_2(asked if asked.minutes else fill(asked, {"steps": FORMAT_2_STEPS}))
    today, then = ({"command": "label", **each} for each in (work.request, earlier))
    request = work.request_in(folder, "dataset", today, then, overwrite)
    with folders.claim(folder, "dataset", request, overwrite) as place:
        if not folders.is_finished(place):
            _guess(work, dataset, place, request)
    result = folders.typed(
        Labelled, {**Dataset(folder).origin["guesses"], "path": str(folder)}, folder
    )
    if not result["beats_guessing"]:
        say(
            f"The guesses are no better than chance on {result['held_out_steps']:,} held-out "
            "steps. "
            "Label more episodes, and check that the rows of actions line up with the frames."
        )
    return result


def _guess(work: Prepared, source: Dataset, folder: Path, request: Settings) -> None:
    stages, divided, encoder = work.begin(folder)
    assert encoder is not None
    dataset, rows, data = divided.dataset, divided.unknown, seen_by(stages, divided, encoder)
    guesser = best_guesser(stages, "inverse", data, encoder)
    if stages.config.tune and isinstance(guesser, InverseModel):
        guesser = InverseModel(stages, "tune", divided, encoder.for_tuning())
    elif stages.config.tune:
        say("The guesses do not come from the encoder, so it is not tuned.")
    true = dataset.column(ACTION)
    values, known = np.zeros_like(true.values), np.zeros_like(true.known)
    values[rows], known[rows] = guesser(rows), True
    hidden, error = rows[true.known[rows]], held_out_error(data, guesser)
    if len(hidden):
        compared = values[hidden], true.values[hidden], true.values[data.true]
        error = action_error(*compared, dataset.components[ACTION])
    first = 0
    for number, shard in enumerate(source._shards):
        frames, index = shards.paths(folder, number)
        record(folder, frames.name, index.name)
        own = slice(first, first := first + shard.frame_count)
        with atomic(frames) as temporary:
            shutil.copyfile(shard.frames_path, temporary)
        changed = {GUESS: Column(true.type, values[own], known[own])}
        for name, given in shard.read_columns([ACTION] if len(hidden) else []).items():
            changed[name] = given.only(~known[own])
        write_bytes(index, shard.with_columns(changed))
    discrete = true.type.discrete
    chance = 1 - error["guessing_error"] if discrete else 0.0
    scale = 1 if discrete else max(error["guessing_error"], 1e-12)
    guesses = {
        **error,
        "guessed_episodes": len(np.unique(dataset.episode_of(rows))),
        "labelled_episodes": data.labelled_episodes,
        "practice_steps": steps_in(request),
        "discrete": discrete,
        "score": 1 - error["action_error"] / scale,
        "chance": chance,
    }
    finish_dataset(
        folder,
        len(source._shards),
        dataset.cameras,
        labels=dataset.labels,
        noise=dataset.noise,
        origin={**request, "guesses": guesses, "recordings": recordings_of(source)},
        action_repeat=dataset.action_repeat,
        rate=dataset.rate,
        relative=dataset.relative_components,
        like=dataset.types,
    )
    remove_checkpoints(folder)
