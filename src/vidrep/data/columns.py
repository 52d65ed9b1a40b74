"""Everything that a dataset keeps beside its frames is a column: one row a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.core.settings import build

ACTION, REWARD, TIME, SOURCE = "action", "reward", "time", "source"
GUESS = "guessed_action"  # apart from ACTION, so that nothing can be scored against it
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

    @staticmethod
    def from_json(value: Mapping[str, object]) -> "ColumnType":
        return build(ColumnType, value)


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


def to_column(name: str, data: ArrayLike) -> Column:
    """Read integers and text as discrete, floats as continuous, masked or NaN rows as missing."""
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
    return Column(ColumnType(discrete, values.shape[1:], names), values, known)


def check_size(name: str, column: Column) -> None:
    if len(large := np.argwhere(np.abs(column.values) > LARGEST)):
        raise VidrepError(
            f"{name} is {column.values[tuple(large[0])]:g} in row {large[0, 0]}, and the limit is "
            f"{LARGEST:g}. Correct that row, or give the column in larger units, and import again."
        )


def merge_types(name: str, types: Sequence[ColumnType]) -> ColumnType:
    """Return the type that holds values of all `types`."""
    shapes = sorted({each.shape for each in types})
    require(
        len(shapes) == 1,
        f"{name} has shape {shapes[0]} in some episodes and {shapes[-1]} in others. "
        "Give it one shape, or make separate datasets.",
    )
    named = [each.names for each in types if each.names is not None]
    require(
        len(named) in (0, len(types)),
        f"{name} is text in some episodes and numbers in others. Use one or the other throughout.",
    )
    names = tuple(sorted(set().union(*named))) if named else None
    return ColumnType(all(each.discrete for each in types), shapes[0], names)


def assemble(merged: ColumnType, rows: int, parts: Sequence[tuple[int, Column]]) -> Column:
    """Put each part at its first row, in a column that is missing elsewhere."""
    values = np.zeros((rows, *merged.shape), np.int64 if merged.discrete else np.float64)
    known = np.zeros(rows, bool)
    codes = {name: code for code, name in enumerate(merged.names or ())}
    for start, part in parts:
        span = slice(start, start + len(part.known))
        known[span] = part.known
        if part.type.names:
            values[span] = np.array([codes[name] for name in part.type.names])[part.values]
        else:
            values[span] = part.values
    values[~known] = 0
    return Column(merged, values, known)
