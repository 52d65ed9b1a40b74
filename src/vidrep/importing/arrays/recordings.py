"""Sort arrays into frames, flags that end episodes, and rows of everything else."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vidrep.core.errors import require
from vidrep.data.columns import REWARD
from vidrep.data.shards import UNKNOWN
from vidrep.importing.arrays.batches import Runs, is_time_first, run_after_run, runs_of
from vidrep.importing.arrays.lazy import MAX_COLUMN_BYTES, Arrays, LazyArray, is_plain
from vidrep.importing.arrays.pictures import film_of, frames_key, newest_of_stack
from vidrep.importing.names import is_action, label_name, matches, plain_name, with_usual_names
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Orientation, Reading, Recording
from vidrep.importing.steps.endings import EPISODE_ENDS, FLAGS, find_endings, lasts_by_ends
from vidrep.importing.steps.rows import Rows, rows_at, rows_of
from vidrep.importing.tables.tables import Values

MAX_LABEL_WIDTH = 256
DRQ = re.compile(r"(?:action|physics)(?:_\d+)?|discount|step_type")


class Known(NamedTuple):
    """What a format knows of its arrays."""

    cameras: Sequence[str] = ()
    whole: bool = False
    """They are one episode, whatever their flags say."""
    action: Sequence[str] = ()
    called: Mapping[str, Sequence[str]] = {}
    """The names of the components of some."""
    incoming: bool = False
    upside_down: bool = False


NOTHING = Known()


def read_arrays(
    name: str,
    arrays: Arrays,
    reading: Reading,
    file: str | None,
    known: Known = NOTHING,
    remarks: Sequence[str] = (),
) -> Recording:
    settings, depth = reading.settings, reading.settings.stacked
    keys = reading.cameras(name, known.cameras, arrays) or [frames_key(name, arrays)]
    frames = [newest_of_stack(name, arrays[k], depth) if depth else arrays[k] for k in keys]
    lead, runs = frames[0].shape[: 2 if len(frames[0].shape) == 5 else 1], None
    require(
        len(lead) < 2 or not known.whole,
        f"{name} has {keys[0]} of shape {frames[0].shape}, which is a stack of frames at each "
        "step. Give their number with --stacked.",
    )
    for key, each in zip(keys, frames, strict=True):
        require(
            each.shape[: len(lead)] == lead,
            f"{name} has {keys[0]} of shape {frames[0].shape} and {key} of shape {each.shape}. "
            "Give every camera a frame for each step.",
        )
    others = {key: array for key, array in arrays.items() if key not in keys}
    if len(lead) == 2 and is_time_first(name, frames[0], others, settings):
        runs = runs_of(others, *lead)
        frames = [run_after_run(each, runs) for each in frames]
        others = {
            key: array
            for key, array in others.items()
            if array.shape[:2] == lead and not key.startswith("next")
        }
        remarks = [
            *remarks,
            "Its arrays are read as [T, envs, ...]. If not, pass --first-axis episodes.",
        ]
    films = [film_of(name, each, file, Orientation(flip_rows=known.upside_down)) for each in frames]

    def rows() -> Rows:
        found = rows_of_arrays(name, others, lead, settings, known, runs)
        return replace(found, incoming=found.incoming or _is_dm_env(found))

    return Recording(films, rows, remarks)


def rows_of_arrays(
    name: str,
    arrays: Arrays,
    lead: tuple[int, ...],
    settings: ImportSettings,
    known: Known = NOTHING,
    runs: Runs | None = None,
) -> Rows:
    """Read the rows of [T] frames, of [N, T] one episode after another, or of `runs`."""
    lengths = [len(span) for span, _ in runs] if runs else [lead[-1]] * math.prod(lead[:-1])

    def in_parts(key: str, axes: int) -> list[Values]:
        values = _load(name, key, arrays[key], lead[:-1], axes)
        if runs:
            return [values[span.start : span.stop, env] for span, env in runs]
        return [np.ma.asarray(each) for each in values] if lead[:-1] else [values]

    arrays = with_usual_names(arrays)
    ends = [key for key in arrays if not lead[:-1] and key.rpartition("/")[2] == EPISODE_ENDS]
    flags = {plain_name(k): in_parts(k, len(lead) - 1) for k in arrays if plain_name(k) in FLAGS}
    rest = [key for key in arrays if key not in ends and plain_name(key) not in FLAGS]
    wanted = _of_each_step(arrays, lead, settings)
    parts = {key: in_parts(key, len(lead)) for key in rest if wanted(key)}
    given = {key: _joined(name, key, own, lengths) for key, own in parts.items()}
    rows = rows_of(name, sum(lengths), given, settings, known.action, known.called, label_name)
    endings, first = dict[int, int](), 0
    for place, length in enumerate(lengths):
        lasts = [length - 1] if known.whole else None
        if ends and not known.whole:
            lasts = lasts_by_ends(name, in_parts(ends[0], 1)[0], length)
        own = {flag: each[place] for flag, each in flags.items()}
        numbers = {label_name(k): each[place] for k, each in parts.items() if each[0].ndim == 1}
        found = {length - 1: UNKNOWN} | find_endings(name, own, length, numbers, lasts)
        endings |= {first + last: ending for last, ending in found.items()}
        first += length
    unused = [key for key in rest if key not in parts]
    remarks = (f"The array {key} is not imported: it is no label of each frame." for key in unused)
    return replace(rows, endings=endings, incoming=known.incoming, remarks=tuple(remarks))


def _of_each_step(
    arrays: Arrays, lead: tuple[int, ...], settings: ImportSettings
) -> Callable[[str], bool]:
    wide = [each.pattern for each in (*settings.inputs(), *settings.actions())]

    def wanted(key: str) -> bool:
        array, plain = arrays[key], plain_name(key)
        if is_action(key) or plain.startswith("labels/") or plain.removesuffix("s") == REWARD:
            return True  # and refused if it does not fit
        return (
            array.shape[: len(lead)] in (lead, (*lead[:-1], lead[-1] - 1))
            and (
                math.prod(array.shape[len(lead) :]) <= MAX_LABEL_WIDTH
                or matches(label_name(key), wide)
            )
            and array.dtype.kind in "biufSUO"
            and (not array.dtype.hasobject or is_plain(array.load()))
        )

    return wanted


def _load(name: str, key: str, array: LazyArray, batch: tuple[int, ...], axes: int) -> Values:
    require(
        array.dtype.kind in "biufSUO"
        and len(array.shape) >= axes
        and array.shape[: len(batch)] == batch,
        f"{key} of {name} has shape {array.shape} and type {array.dtype}. "
        "Give numbers or text, one row a step.",
    )
    require(
        math.prod(array.shape) * array.dtype.itemsize <= MAX_COLUMN_BYTES,
        f"{key} of {name} has shape {array.shape}, above the limit of {MAX_COLUMN_BYTES >> 30} GiB "
        "for arrays other than frames. Split the file.",
    )
    values = array.load()
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    require(
        is_plain(values), f"{key} of {name} holds objects. Give numbers or text, one row a step."
    )
    return np.ma.MaskedArray(values)


def _joined(name: str, key: str, parts: list[Values], lengths: list[int]) -> Values:
    """Each part may lack its last row, and so then does the whole."""
    Rows(name, lengths[0], {key: parts[0]} if parts[1:] else {}).check_count(lengths[0], False)
    padded = map(rows_at, parts[:-1], map(np.arange, lengths))
    joined: Values = np.ma.concatenate([*padded, parts[-1]]) if parts[1:] else parts[0]
    return joined


def _is_dm_env(rows: Rows) -> bool:
    """DrQ-v2 and V-D4RL store dm_env's time steps, of which the first has a blank action.

    RLDS has a `discount` too, but its actions follow their frames.
    """
    if REWARD not in rows.ready or "discount" not in rows.columns or rows.length < 2:
        return False
    action = [x for name, x in rows.columns.items() if re.fullmatch(r"action(_\d+)?", name)]
    if not action or len(action[0]) < rows.length:
        return False
    blank_first = not any(x[0] for x in action) and all(x[1] for x in action)
    return blank_first or all(map(DRQ.fullmatch, rows.columns))
