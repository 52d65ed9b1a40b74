"""Sort the arrays beside the frames into actions, rewards, flags and labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require, some_names
from vidrep.data.columns import ACTION, LABEL, REWARD, is_text
from vidrep.data.components import made_up_names
from vidrep.importing.endings import (
    EPISODE_ENDS,
    EPISODE_NUMBERS,
    FLAGS,
    find_endings,
    lasts_by_ends,
    lasts_by_number,
)
from vidrep.importing.frame_arrays import MAX_COLUMN_BYTES, LazyArray
from vidrep.importing.logs.actions import action_parts
from vidrep.importing.logs.steps import Steps
from vidrep.importing.logs.tables import Values
from vidrep.importing.names import is_action, label_name, matches, plain_name, with_usual_names
from vidrep.importing.settings import ImportSettings

MAX_LABEL_WIDTH = 256


def steps_of_arrays(
    name: str,
    arrays: Mapping[str, LazyArray],
    shape: tuple[int, ...],
    settings: ImportSettings,
    whole: bool = False,
    called: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Steps]:
    """Yield the steps of [T] frames, or of each row of [N, T]. With `whole`, T is one episode.

    `called` has the names that the format gives to the components of some arrays.
    """
    batch, count = shape[:-1], shape[-1]
    ends = [key for key in arrays if not batch and key.rpartition("/")[2] == EPISODE_ENDS]
    rest = with_usual_names({key: array for key, array in arrays.items() if key not in ends})
    parts = [] if settings.action else _action_keys(name, rest, shape)
    columns, unused = _columns(
        name, {k: a for k, a in rest.items() if k not in parts}, shape, settings
    )
    forms, names = {}, _names(rest, parts, len(shape), called or {})
    remarks = [
        f"The array {each} is not imported: it is no label of each frame." for each in unused
    ]
    if parts:
        loaded = [_load(name, key, rest[key], batch, len(shape)) for key in parts]
        columns[ACTION] = _join_actions(name, loaded, len(shape))
    if not all(map(is_action, parts)):
        forms["the action"] = f"({', '.join(map(plain_name, parts))})"
        remarks.append(f"The action is made of {some_names(parts)}.")
    if parts and LABEL + "discount" in columns and not settings.incoming_actions:
        remarks.append("This looks like DrQ-v2 or V-D4RL data, which needs --incoming-actions.")
    for index in np.ndindex(batch):
        own = {column: values[index] if batch else values for column, values in columns.items()}
        flags = {flag: own.pop(flag) for flag in set(FLAGS.values()) & own.keys()}
        numbers = [own[LABEL + each] for each in EPISODE_NUMBERS if LABEL + each in own]
        lasts = None
        if whole:
            lasts = [count - 1]
        elif ends:
            lasts = lasts_by_ends(name, _load(name, ends[0], arrays[ends[0]], (), 1), count)
        elif numbers and len(divided := lasts_by_number(numbers[0], count)) > 1:
            lasts = divided
        endings = find_endings(name, flags, count, lasts)
        yield Steps(name, own, endings=endings, forms=forms, names=names, remarks=tuple(remarks))


def _names(
    arrays: Mapping[str, LazyArray], parts: list[str], lead: int, given: Mapping[str, Sequence[str]]
) -> dict[str, Sequence[str]]:
    found: dict[str, Sequence[str]] = {}
    for key, own in given.items():
        labels = made_up_names(label_name(key), len(own))
        found |= {LABEL + label: [each] for label, each in zip(labels, own, strict=True)}
    for key in parts if given or not all(map(is_action, parts)) else ():
        size = math.prod(arrays[key].shape[lead:])
        found[ACTION] = [*found.get(ACTION, ()), *given.get(key, made_up_names(key, size))]
    return found


def _is_stepwise(array: LazyArray, shape: tuple[int, ...]) -> bool:
    return array.shape[: len(shape)] in (shape, (*shape[:-1], shape[-1] - 1))


def _action_keys(name: str, arrays: Mapping[str, LazyArray], shape: tuple[int, ...]) -> list[str]:
    if whole := list(filter(is_action, arrays)):
        return whole
    keys = {
        plain_name(key): key
        for key, array in arrays.items()
        if _is_stepwise(array, shape) and math.prod(array.shape[len(shape) :]) <= MAX_LABEL_WIDTH
    }
    texts = {each: arrays[key].dtype.kind in "SUO" for each, key in keys.items()}
    return [keys[each] for each in action_parts(name, texts)]


def _columns(
    name: str, arrays: Mapping[str, LazyArray], shape: tuple[int, ...], settings: ImportSettings
) -> tuple[dict[str, Values], list[str]]:
    """Return the rewards, flags and labels, and the arrays that are none of them."""
    columns: dict[str, Values] = {}
    unused, batch, lead = [], shape[:-1], len(shape)
    wide = [each.pattern for each in (*settings.inputs(), *settings.actions())]
    for key, array in arrays.items():
        head, *rest = (plain_name(part) for part in key.split("/"))
        label = label_name(key)
        width = math.prod(array.shape[lead:])
        if label.removesuffix("s") == REWARD and head != "labels":
            require(width == 1, f"{key} of {name} has shape {array.shape}. Give one number a step.")
            found = {REWARD: _load(name, key, array, batch, lead).reshape(array.shape[:lead])}
        elif label in FLAGS and not rest:
            found = {FLAGS[label]: _load(name, key, array, batch, lead - 1)}
        elif head == "labels" or (
            _is_stepwise(array, shape)
            and (width <= MAX_LABEL_WIDTH or matches(label, wide))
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
