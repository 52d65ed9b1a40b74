"""Everything that a dataset keeps beside its frames is a column: one row a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.core.settings import build

ACTION, REWARD, TIME, SOURCE = "action", "reward", "time", "source"
GUESS = "guessed_action"  # apart from ACTION, so that nothing can be scored against it
IS_GUESS = "guessed"  # marks the rows of an exported dataset whose one action is a guess
LABEL, INPUT = "label/", "input/"
LARGEST = 1e30  # of an action or an input, which networks hold in 32 bits


@dataclass(frozen=True)
class Label:
    kind: Literal["state", "distractor"] = "state"
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnType:
    discrete: bool
    shape: tuple[int, ...] = ()
    names: tuple[str, ...] | None = None
    """For a column of text, which is stored as indices into these."""
    components: tuple[str, ...] | None = None
    """What the source calls each number of a row. `keys=w` is a key."""
    all_keys: bool = False
    """Whether those are all the keys that were held, so that any other is 0."""

    @staticmethod
    def from_json(value: Mapping[str, object]) -> "ColumnType":
        return build(ColumnType, value)

    def to_json(self) -> dict[str, Any]:
        """Data without components keep the fingerprint that they had before there were any."""
        later = ("components", "all_keys")
        return {name: x for name, x in asdict(self).items() if x or name not in later}

    def describe(self) -> str:
        if self.components:
            return f"({some_names(self.components, 32)})" + " as text" * (self.names is not None)
        shape = f" of shape {self.shape}" if self.shape else ""
        return ("numbers" if self.names is None else "text") + shape


@dataclass(frozen=True)
class Column:
    type: ColumnType
    values: NDArray[Any]
    """[rows, *type.shape]: integers if discrete, else floats. Zero where not known."""
    known: NDArray[np.bool_]
    """[rows]"""

    def only(self, kept: NDArray[np.bool_]) -> "Column":
        """Return a copy in which the other rows are missing."""
        values = self.values.copy()
        values[~kept] = 0
        return Column(self.type, values, self.known & kept)

    def rows(self, start: int, stop: int) -> NDArray[Any] | None:
        """Return an array, a masked array if some rows are missing, or None if all are."""
        values, known = self.values[start:stop], self.known[start:stop]
        if not known.any():
            return None
        if known.all():
            return values
        missing = ~known.reshape(-1, *[1] * len(self.type.shape))
        return np.ma.MaskedArray(values, np.broadcast_to(missing, values.shape))


def is_text(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "UO"


def is_key(component: str) -> bool:
    return "=" in component


def to_column(name: str, data: ArrayLike, like: ColumnType | None = None) -> Column:
    """Read integers and text as discrete, floats as continuous, masked or NaN rows as missing.

    The components are those of `like`.
    """
    try:
        array = np.ma.asarray(data) if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    except ValueError:
        raise VidrepError(f"The rows of {name} differ in shape. Give them one shape.") from None
    require(
        array.ndim > 0 and array.dtype.kind in "biufUO",
        f"{name} must be an array of numbers or text, one row a step. Mark a missing value with "
        "NaN, or use a masked array.",
    )
    values, missing = np.asarray(array), np.ma.getmaskarray(array)
    if values.dtype.kind == "f":
        missing = missing | ~np.isfinite(values)
    known = np.asarray(~missing.any(axis=tuple(range(1, values.ndim))))
    names = None
    if is_text(values):
        # Row by row, since np.unique would make several copies of a long video's name a frame.
        present = np.broadcast_to(known.reshape(-1, *[1] * (values.ndim - 1)), values.shape)
        names = tuple(sorted(set(map(str, compress(values.flat, present.flat)))))
        codes = {text: code for code, text in enumerate(names)}
        values = np.reshape([codes.get(text, 0) for text in values.flat], values.shape)
    discrete = names is not None or values.dtype.kind != "f"
    values = values.astype(np.int64 if discrete else np.float64)
    values[~known] = 0
    type_ = replace(
        like or ColumnType(False), discrete=discrete, shape=values.shape[1:], names=names
    )
    return Column(type_, values, known)


def check_size(name: str, column: Column) -> None:
    if len(large := np.argwhere(np.abs(column.values) > LARGEST)):
        raise VidrepError(
            f"{name} is {column.values[tuple(large[0])]:g} in row {large[0, 0]}, and the limit is "
            f"{LARGEST:g}. Correct that row, or give the column in larger units, and import again."
        )


def merge_types(name: str, types: Sequence[ColumnType]) -> ColumnType:
    """Return the type that holds values of all `types`."""
    merged = types[0]
    for each in 2 * list(dict.fromkeys(types)):  # twice, since keys may widen it meanwhile
        merged = joined(name, merged, each)
    texts = [each.names for each in types if each.names is not None]
    return replace(merged, names=tuple(sorted(set().union(*texts))) if texts else None)


def joined(
    name: str,
    first: ColumnType,
    second: ColumnType,
    places: Sequence[str] = ("some episodes", "others"),
) -> ColumnType:
    """Join components by name, in the order of `first`. Numbers without names go by position."""
    mine, theirs, shape = first.components, second.components, first.shape
    fits, components = first.shape == second.shape, mine or theirs
    if mine and theirs and set(mine) != set(theirs):
        lacking = [(first, set(theirs) - set(mine)), (second, set(mine) - set(theirs))]
        fits = all(each.all_keys and is_key(name) for each, names in lacking for name in names)
        sides = ([each.partition("=")[0] for each in own] for own in (mine, theirs))
        columns = [each for own in sorted(sides, key=lambda x: -len(set(x))) for each in own]
        order = sorted((columns.index(each.partition("=")[0]), each) for each in {*mine, *theirs})
        components, shape = tuple(each for _, each in order), (len(order),)
    if not fits or (first.names is None) != (second.names is None):
        raise VidrepError(
            f"{name.removeprefix(LABEL)} is {first.describe()} in {places[0]} and "
            f"{second.describe()} in {places[1]}. Give it one form throughout, choose the same "
            "columns with --action or --input, or make separate datasets."
        )
    discrete, all_keys = first.discrete and second.discrete, first.all_keys and second.all_keys
    return ColumnType(discrete, shape, first.names, components, all_keys)


def with_guesses_alike(types: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    """True and guessed actions are stored apart, and have one description."""
    if GUESS not in types:
        return dict(types)
    shared = merge_types(ACTION, [types[name] for name in (ACTION, GUESS) if name in types])
    return {**types, ACTION: shared, GUESS: shared}


def assemble(merged: ColumnType, rows: int, parts: Sequence[tuple[int, Column]]) -> Column:
    """Put each part at its first row, in a column that is missing elsewhere."""
    values = np.zeros((rows, *merged.shape), np.int64 if merged.discrete else np.float64)
    known = np.zeros(rows, bool)
    codes = {name: code for code, name in enumerate(merged.names or ())}
    for start, part in parts:
        span, own = slice(start, start + len(part.known)), part.values
        known[span] = part.known
        if part.type.names:
            own = np.array([codes[name] for name in part.type.names])[own]
        if merged.components and part.type.components not in (None, merged.components):
            places = [merged.components.index(each) for each in part.type.components or ()]
            values.reshape(rows, -1)[span, places] = own.reshape(len(own), len(places))
        else:
            values[span] = own
    values[~known] = 0
    return Column(merged, values, known)
