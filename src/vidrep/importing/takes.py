"""Make every decision about one source: which frames are kept, in which episodes, with what."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.core.settings import digest
from vidrep.data.columns import ACTION, INPUT, REWARD, TIME, ColumnType, is_text
from vidrep.data.dataset import Dataset
from vidrep.data.meaning import rate_of, rate_of_gaps
from vidrep.data.shard_notes import Entry
from vidrep.data.shards import TERMINATED, UNKNOWN
from vidrep.importing.discovery.logs import read_log
from vidrep.importing.frames.films import exactly
from vidrep.importing.frames.levels import White, judged_white
from vidrep.importing.frames.resizing import Resizer
from vidrep.importing.frames.scenes import SceneCuts
from vidrep.importing.settings import OF_FRAMES, OF_LOGS
from vidrep.importing.source import Film, Reading, Source
from vidrep.importing.steps.clocks import WALL, pauses
from vidrep.importing.steps.hints import hints, lost_rewards
from vidrep.importing.steps.logs import rows_of_table
from vidrep.importing.steps.matching import Matcher, Placement, in_order
from vidrep.importing.steps.merging import merged
from vidrep.importing.steps.roles import Steps, with_roles
from vidrep.importing.steps.rows import Numbers, Rows, Timeline, known_rows
from vidrep.importing.steps.timing import in_step, kept_frames, logged_times
from vidrep.importing.tables.tables import Values
from vidrep.noise.spec import parse_noise


class Take(NamedTuple):
    """All that storing a source needs, apart from its pictures."""

    entry: Entry
    frames: int
    """That each camera has."""
    kept: Numbers
    starts: Numbers
    """Where in `kept` each episode begins, and then its length."""
    endings: list[int]
    columns: dict[str, Values]
    """With a row for each kept frame."""
    types: dict[str, ColumnType]
    whites: list[float | None]


def take_of(source: Source, reading: Reading, exact: bool = False) -> Take:
    """With `exact`, videos are decoded to count their frames."""
    for file in (*source.files, *source.logs):
        require(
            os.access(file, os.R_OK),
            f"{file} cannot be read. Check its permissions, and that it is no broken link.",
        )
    recording, settings = reading.open(source), source.settings
    require(
        len(recording.films) == len(settings.cameras()),
        f"{source.name} has one camera, and the dataset has {', '.join(settings.cameras())}. "
        "Choose one with --camera, or import it apart.",
    )
    own = recording.rows() if recording.rows else Rows(source.name, 0)
    logged, remarks = bool(source.logs) and not own.action, list(recording.remarks)
    if source.logs:
        name = source.logs[0].name
        remarks += [] if logged else [f"It has actions of its own, so {name} is not used."]
        require(
            not (logged and (own.columns or own.ready)),
            f"{source.name} has labels of its own, so {name} cannot be matched to it. Put "
            "everything in one file.",
        )
    rows = read_log(source) if logged else own
    steps = with_roles(rows, settings)
    require(
        ACTION in steps.columns or not source.had_actions,
        f"{source.name} has changed, and would lose the actions that the dataset has for it. Give "
        "its log too, with --action if that needs it.",
    )
    steps.remarks += [*remarks, *rows.remarks]

    def take(films: Sequence[Film]) -> Take:
        nonlocal rows, steps
        timelines = [film.survey() for film in films]
        whites = [
            _white(source, reading, camera, film) if timeline.deep else None
            for camera, (film, timeline) in enumerate(zip(films, timelines, strict=True))
        ]
        frames = in_step(source.name, timelines)
        if logged:
            placed = Matcher(rows, frames, settings).placement()
            # Where episodes end is read from one row to the next.
            if rows.table and rows.endings and (order := placed.order_of(rows.length)) is not None:
                rows = rows_of_table(rows.table.part(order.tolist(), None), settings)
                steps = replace(with_roles(rows, settings), remarks=steps.remarks)
                placed = Matcher(rows, frames, settings).placement()
        else:
            placed = in_order(rows, frames.length, settings)
        endings = {**(placed.endings(rows) if logged else {}), **own.endings}
        if settings.cut_scenes:
            endings = dict.fromkeys(_scene_ends(source, films[0], whites[0]), UNKNOWN) | endings
        return _take(source, rows, steps, frames, placed, endings, whites)

    if not exact and any(film.rough for film in recording.films):
        with suppress(VidrepError):  # the frames that decoding gives may fit
            return take(recording.films)
    return take(list(map(exactly, recording.films)))


def _take(
    source: Source,
    rows: Rows,
    steps: Steps,
    frames: Timeline,
    placed: Placement,
    endings: dict[int, int],
    whites: list[White | None],
) -> Take:
    settings, logged = source.settings, logged_times(rows, placed, list(endings))
    times = logged if frames.times is None else frames.times
    clocks = [each for each in (frames.times, logged) if each is not None and not source.dataset]
    breaks = sorted({frame for each in clocks for frame in pauses(each)} - endings.keys())
    lasts = np.unique([*endings, *breaks, frames.length - 1])
    lasts = lasts[(lasts >= 0) & (lasts < frames.length)]
    how = np.array([endings.get(last, UNKNOWN) for last in lasts.tolist()])
    kept = kept_frames(source.name, lasts, lasts[how == TERMINATED], times, settings)
    starts = np.append(0, np.searchsorted(kept, lasts, side="right"))
    columns = merged(steps, placed, kept, rows.leads_in(settings))
    _check_inputs(rows.origin, columns, kept)
    if times is not None:
        columns[TIME] = np.ma.array(times[kept] - times[0] * (times[0] > WALL))
    rate = None if times is None else rate_of_gaps(np.delete(np.diff(times), lasts[:-1]))
    rate = rate_of_dataset(source.dataset) if source.dataset else rate
    thinned = max(rate / settings.fps, 1) if rate and settings.fps else settings.stride
    repeat = round(thinned) * (source.dataset.action_repeat if source.dataset else thinned > 1)
    remarks = [*steps.remarks, *placed.remarks]
    remarks += [f"A pause in its clock ends an episode at frame {each}." for each in breaks[:1]]
    remarks += lost_rewards(steps, placed, kept[starts[1:] - 1], lasts, rows.leads_in(settings))
    remarks += hints(rows, steps, settings) if source.files and not source.dataset else []
    guesses = {f"--white of {each.type} frames": str(each.value) for each in whites if each}
    if rows.table and rows.table.guessed_encoding:
        guesses["--encoding"] = rows.table.guessed_encoding
    acted = known_rows(columns[ACTION]) if ACTION in columns else np.zeros(len(kept), bool)
    merges = zip(steps.roles.get(ACTION, ()), steps.merges.get(ACTION, ()), strict=True)
    altered = parse_noise(settings.noise).diamonds or frames.start or times is not frames.times
    entry: Entry = {
        "name": source.name,
        "format": source.format,
        "frames": frames_stamp(source),
        "steps": steps_stamp(source),
        "whole": len(kept) == frames.length and not altered,
        "options": {n: x for n, x in settings.given().items() if n in OF_FRAMES + OF_LOGS},
        "episodes": len(lasts),
        "length": len(kept),
        "rate": round(rate / thinned, 4) if rate else 0,
        "repeat": repeat,
        "cameras": {name: [] for name in settings.cameras()},
        "logs": list(map(str, source.logs)),
        "shared": source.log_part is not None,
        "matched": placed.how,
        "gap": placed.gap or 0,
        "with_action": int(np.delete(acted, starts[1:] - 1).sum()),
        "roles": steps.roles | ({REWARD: [REWARD]} if REWARD in columns else {}),
        "relative": [name for name, merge in merges if merge == "sum"],
        "guesses": guesses,
        "remarks": remarks,
    }
    types = {
        name: replace(
            steps.types.get(name, ColumnType(False)),
            shape=x.shape[1:],
            names=() if is_text(x) else None,
        )
        for name, x in columns.items()
        if x.count()
    }
    filled: Any = {key: value for key, value in entry.items() if value}
    levels = [settings.white or (each.value if each else None) for each in whites]
    return Take(filled, frames.length, kept, starts, how.tolist(), columns, types, levels)


def _white(source: Source, reading: Reading, camera: int, film: Film) -> White | None:
    """Where episodes are parts of one array, the first with floats up to 255 stands for all."""
    known: dict[int, White | None] = reading.held("white", source.files, lambda: nullcontext({}))
    if not (source.settings.white or (source.one_array and known.get(camera) == ("float", 255))):
        known[camera] = judged_white(source.name, film)
    return known.get(camera)


def _scene_ends(source: Source, film: Film, white: White | None) -> list[int]:
    settings = source.settings
    scenes, resizer = SceneCuts(), Resizer(next(iter(settings.cameras().values())))
    resizer.begin(source.name, settings, settings.white or (white.value if white else None))
    with closing(film.pictures()) as pictures:
        return [n - 1 for n, x in enumerate(pictures) if scenes.begins_scene(resizer.resize(x))]


def _check_inputs(origin: str, columns: dict[str, Values], kept: Numbers) -> None:
    for name in (name for name in columns if name.startswith(INPUT)):
        for frame in kept[~np.isfinite(columns[name].filled(np.nan)).all(axis=1)][:1]:
            raise VidrepError(
                f"{origin} has no value of the {name.replace('/', ' ')} for frame {frame}: it is "
                "absent, NaN, or in a chunk that was never written. A policy reads it at every "
                "step, so give it for every frame."
            )


@lru_cache(8)
def rate_of_dataset(dataset: Dataset) -> float | None:
    """Formats 1 and 2 recorded none, but may have their frames' times."""
    return dataset.rate or rate_of(dataset._shards, dataset.types)


def frames_stamp(source: Source) -> str | None:
    """Name the present state of its files, so that nothing stored of older ones is reused."""
    return digest(file_states(source.files)) if source.files else None


def steps_stamp(source: Source) -> str | None:
    """A log is known by its content, so that touching it never has it read with other options."""
    if source.log_part:
        return digest(source.log_part.columns)
    with suppress(OSError):
        hashes = [hashlib.sha256(each.read_bytes()).hexdigest() for each in source.logs]
        return digest(hashes) if hashes else None
    return None


def file_states(files: Iterable[Path]) -> list[tuple[str, tuple[int, int] | None]]:
    found = ((file, file.stat() if file.exists() else None) for file in files)
    return [(str(file), x and (x.st_size, x.st_mtime_ns)) for file, x in found]
