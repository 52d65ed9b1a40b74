"""Make recordings of named arrays, whether they came from a file, from Minari or from Python."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.data.columns import ACTION, LABEL, REWARD, is_text
from vidrep.data.shards import TERMINATED, TRUNCATED, UNKNOWN
from vidrep.importing.frame_arrays import CHANNELS, LazyArray, read_pictures
from vidrep.importing.logs.steps import Steps, Values
from vidrep.importing.names import camera_name, label_name, plain_name
from vidrep.importing.recording import Recording, Recordings
from vidrep.importing.settings import ImportSettings

FRAMES = {"frames", "observations", "observation", "obs", "images", "image", "pixels", "video"}
FLAGS = {
    **dict.fromkeys(["terminated", "terminations", "terminal", "terminals"], "terminated"),
    **dict.fromkeys(["truncated", "truncations", "timeout", "timeouts"], "truncated"),
    **dict.fromkeys(["done", "dones", "is_last"], "done"),
    **dict.fromkeys(["is_first", "episode_starts"], "first"),
    "is_terminal": "terminated",
}
MAX_LABEL_WIDTH = 256
MAX_COLUMN_BYTES = 2**30
MAX_ROWS = 10**8


def flatten(name: str, episode: Mapping[Any, Any], prefix: str = "") -> dict[str, LazyArray]:
    """Name the arrays of nested mappings by their paths, such as `observations/pixels`."""
    arrays: dict[str, LazyArray] = {}
    for key, value in episode.items():
        if isinstance(value, Mapping):
            arrays |= flatten(name, value, f"{prefix}{key}/")
        elif value is not None:
            try:
                arrays[f"{prefix}{key}"] = LazyArray.of(_as_array(value))
            except (ValueError, TypeError, RuntimeError) as error:
                raise VidrepError(
                    f"{key} of {name} is not an array ({error}). Give it rows of one shape."
                ) from error
    return arrays


def _as_array(value: Any) -> Any:
    if hasattr(value, "shape"):
        return value
    if isinstance(value, Iterator):
        value = [np.array(row) for row in value]  # copies, as a simulator may reuse its buffer
    if isinstance(value, list | tuple) and {str} == set(map(type, value)) - {type(None)}:
        texts = [row or "" for row in value]  # as objects, which take only their own room
        return np.ma.array(texts, object, mask=[row is None for row in value])
    if isinstance(value, list | tuple) and any(row is None for row in value):
        filler = np.asarray(next((row for row in value if row is not None), 0))
        rows = np.ma.array([filler if row is None else row for row in value])
        rows[[row is None for row in value]] = np.ma.masked
        return rows
    return np.asarray(value)


def read_arrays(
    name: str, arrays: Mapping[str, LazyArray], settings: ImportSettings, file: str | None
) -> Recordings:
    keys = [_find(name, arrays, each) for each in settings.camera_keys()]
    keys = keys or [_frames_key(name, arrays, settings.frames_key)]
    read = [read_pictures(name, arrays[key], file, settings.white) for key in keys]
    ranges = tuple(each for _, each in read if each)
    frames = arrays[keys[0]]
    batch = frames.shape[:1] if len(frames.shape) == 5 else ()
    count = frames.shape[len(batch)]
    for key in keys:
        require(
            arrays[key].shape[: len(batch) + 1] == (*batch, count),
            f"{name} has {keys[0]} of shape {frames.shape} and {key} of shape {arrays[key].shape}. "
            "Give every camera a frame for each step.",
        )
    wide = {each.pattern for each in settings.inputs()}
    columns, unused = _columns(
        name, {k: a for k, a in arrays.items() if k not in keys}, batch, count, wide
    )
    remarks = [
        f"The array {each} is not imported: it is no label of each frame." for each in unused
    ]
    if ACTION in columns and LABEL + "discount" in columns and not settings.incoming_actions:
        remarks.append("This looks like DrQ-v2 or V-D4RL data, which needs --incoming-actions.")
    if any(each.white > 255 for each in ranges):
        remarks.append("Its frames are read as 16-bit. If they come out dark, pass --white.")
    for index in np.ndindex(batch):
        own = {column: values[index] if batch else values for column, values in columns.items()}
        flags = {flag: own.pop(flag) for flag in set(FLAGS.values()) & own.keys()}
        steps = Steps(name, own, endings=_endings(name, flags, count))
        steps.check(count, settings.incoming_actions)
        # The last recording reads to the end, where a file's checksum is compared.
        last = not batch or index[0] == batch[0] - 1
        first, *others = (pictures if last else islice(pictures, count) for pictures, _ in read)
        yield Recording(first, steps, tuple(remarks), ranges, tuple(others))


def read_episode(
    name: str, arrays: Mapping[str, LazyArray], cameras: Sequence[str], settings: ImportSettings
) -> Recording:
    [recording] = read_arrays(name, arrays, replace(settings, camera=tuple(cameras)), name)
    return recording


def _find(name: str, arrays: Mapping[str, LazyArray], chosen: str) -> str:
    for spelling in (str, camera_name):
        if found := [key for key in arrays if key and spelling(key) == chosen]:
            return found[0]
    raise VidrepError(f"{name}: {unknown_name('array', chosen, arrays)}")


def _frames_key(name: str, arrays: Mapping[str, LazyArray], chosen: str | None) -> str:
    if chosen is not None and len(arrays) > 1:
        return _find(name, arrays, chosen)
    if "frames" in arrays and len(arrays["frames"].shape) >= 3:
        return "frames"
    fitting = [key for key, array in arrays.items() if _could_be_frames(key, array.shape)]
    named = [key for key in fitting if plain_name(key.rpartition("/")[2]) in FRAMES]
    found = named or fitting or [key for key in arrays if key == "frames" or len(arrays) == 1]
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items())
    require(found, f"{name} holds no frames, only: {shapes or 'nothing'}. Give it [T, H, W, C].")
    require(
        len(found) == 1,
        f"{name} has several arrays that could be the frames: {', '.join(found)}. "
        "Choose one with --frames-key, or give --camera for each.",
    )
    return found[0]


def _could_be_frames(key: str, shape: tuple[int, ...]) -> bool:
    sides = [side for side in shape[1:] if side > max(CHANNELS)]
    return len(sides) >= 2 and not key.lower().startswith(("next", "action"))


def _columns(
    name: str, arrays: Mapping[str, LazyArray], batch: tuple[int, ...], count: int, wide: set[str]
) -> tuple[dict[str, Values], list[str]]:
    """Return the actions, rewards, flags and labels, and the arrays that are none of them."""
    columns: dict[str, Values] = {}
    actions, unused, lead = [], [], len(batch) + 1
    for key, array in arrays.items():
        head, *rest = (plain_name(part) for part in key.split("/"))
        label = label_name(key)
        width = math.prod(array.shape[lead:])
        stepwise = array.shape[:lead] in ((*batch, count), (*batch, count - 1))
        if head.removesuffix("s") == ACTION:
            actions.append(_load(name, key, array, batch, lead))
            continue
        if label.removesuffix("s") == REWARD and head != "labels":
            require(width == 1, f"{key} of {name} has shape {array.shape}. Give one number a step.")
            found = {REWARD: _load(name, key, array, batch, lead).reshape(array.shape[:lead])}
        elif label in FLAGS and not rest:
            found = {FLAGS[label]: _load(name, key, array, batch, lead - 1)}
        elif head == "labels" or (
            stepwise
            and (width <= MAX_LABEL_WIDTH or label in wide)
            and array.dtype.kind in "biufSUO"
            and (not array.dtype.hasobject or is_plain(array.load()))
        ):
            values = _load(name, key, array, batch, lead).reshape(*array.shape[:lead], width)
            names = [label] if width == 1 else [f"{label}_{place}" for place in range(width)]
            found = {LABEL + each: values[..., place] for place, each in enumerate(names)}
        else:
            unused.append(key)
            continue
        require(
            columns.keys().isdisjoint(found),
            f"{name} has another array that means the same as {key}. Leave one of them out.",
        )
        columns |= found
    if actions:
        columns[ACTION] = _join_actions(name, actions, lead)
    return columns, unused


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


def is_plain(values: NDArray[Any]) -> bool:
    return not values.dtype.hasobject or all(isinstance(x, str) for x in np.asarray(values).flat)


def _join_actions(name: str, parts: list[Values], lead: int) -> Values:
    """Make one vector of the members of a dictionary of actions."""
    if len(parts) == 1:
        [only] = parts
        return only[..., 0] if only.shape[lead:] == (1,) and only.dtype.kind != "f" else only
    require(
        len({(part.shape[:lead], is_text(part)) for part in parts}) == 1,
        f"The actions of {name} differ in length or type. Give one array of them.",
    )
    rows = [part.reshape(*part.shape[:lead], math.prod(part.shape[lead:])) for part in parts]
    joined: Values = np.ma.concatenate(rows, axis=-1)
    return joined


def _endings(name: str, flags: Mapping[str, Values], count: int) -> dict[int, int]:
    """Return how episodes end, by their last frame. A single flag is about the last frame."""
    endings: dict[int, int] = {}
    done = TRUNCATED if "terminated" in flags else UNKNOWN
    meanings = {"first": UNKNOWN, "done": done, "truncated": TRUNCATED, "terminated": TERMINATED}
    for flag, ending in meanings.items():
        if flag not in flags:
            continue
        values = np.ma.filled(flags[flag], 0)
        require(
            not is_text(values) and (values.ndim == 0 or values.size in (count, count - 1)),
            f"{name} has {values.size} `{flag}` flags for {count} frames. "
            "Give a truth value for each step.",
        )
        raised = np.flatnonzero(values)
        if flag == "first":
            raised = raised[raised > 0] - 1
        elif values.size < count:
            require(
                (raised == values.size - 1).all(),
                f"{name} has one frame more than steps and ends an episode midway, so it is "
                "ambiguous where the next begins. Give each episode arrays of its own.",
            )
            raised += count - values.size
        endings |= dict.fromkeys(raised.tolist(), ending)
    return endings
