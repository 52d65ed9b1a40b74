"""What a source says beside its pictures: named columns, before they meet the frames."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, REWARD, ColumnType, is_text
from vidrep.importing.names import is_action, plain_name, with_usual_names
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.clocks import Clock, Seconds, find_clock
from vidrep.importing.tables.tables import RESERVED, Table, Values

Numbers = NDArray[np.int64]

NO_ROW = -1
PART = re.compile(r"actions?[_.\[]")
ABOUT = re.compile(
    r"actions?[_.](?:time|timestamp|duration|count|repeat|source|mask|valid|is_pad|(log_?)?probs?"
    r"|logits|values?)(?:_\d+)?"
)


class Timeline(NamedTuple):
    """What is known of one camera's frames before they are decoded."""

    length: int
    times: Seconds | None = None
    start: float = 0.0
    """Where a video's own clock puts its first frame, from which `times` count."""
    files: Sequence[Path] = ()
    """One for each frame, if they are images."""
    counters: list[int] | None = None
    """The numbers in those files' names."""
    deep: bool = False
    """Whether the pixels are of a type whose white must be judged."""


@dataclass(frozen=True)
class Rows:
    origin: str
    """The file that they came from, for messages."""
    length: int
    columns: Mapping[str, Values] = field(default_factory=dict)
    """One value a row. A column may lack the last row."""
    called: Mapping[str, str] = field(default_factory=dict)
    """What the source calls a column that is one component of an array."""
    action: Sequence[str] = ()
    """The columns that are the action, unless the user names others."""
    shape: tuple[int, ...] | None = None
    """Of that action, where it is one array."""
    guessed: NDArray[np.bool_] | None = None
    """Marks the rows in which that action is a guess."""
    ready: Mapping[str, Values] = field(default_factory=dict)
    """Columns whose role is settled, under the names that a dataset gives them."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """Of those."""
    relative: Collection[str] = ()
    """The components of that action that are movements."""
    endings: Mapping[int, int] = field(default_factory=dict)
    """How episodes end, by their last row."""
    incoming: bool = False
    """The format has each row's action and reward lead into its frame."""
    clock: Clock | None = None
    frame: Numbers | None = None
    """The column `frame`, which must fit. Other indices are labels, and used if they do."""
    sets: Collection[str] = ()
    """The columns whose cells are sets of held keys."""
    events: bool = False
    """Each row is the state after an event, and the first is that before any."""
    table: Table | None = None
    remarks: tuple[str, ...] = ()

    def leads_in(self, settings: ImportSettings) -> bool:
        return (self.incoming or settings.incoming_actions) and not settings.outgoing_actions

    def check_count(self, frames: int, incoming: bool) -> None:
        """Refuse rows that cannot be matched in order to so many frames."""
        gaps, doubtful = (self.table.gaps, self.table.doubtful_header) if self.table else ((), None)
        for column, values in {**self.ready, **self.columns}.items():
            name = ACTION if column in self.action else column
            found = f"{self.origin} has {len(values)} rows of {name} for {frames} frames"
            require(
                doubtful is None or len(values) >= frames,
                f"{found}, so line {doubtful} may be data, with no header above it. Begin the "
                "table with the names of its columns, and give a row for every frame.",
            )
            if gaps and len(values) < frames and frames - len(values) - len(gaps) in (0, 1):
                raise VidrepError(
                    f"{found}, and it is ambiguous whether the empty line {gaps[0]} stands for a "
                    "frame. Remove empty lines, and write NA for a missing value."
                )
            require(
                len(values) in (frames, frames - 1),
                f"{found}. Give one row a frame (the last may be left out), or in a table add a "
                "`frame` column that says which frame each row belongs to.",
            )
            require(
                len(values) == frames or not incoming or name not in (ACTION, REWARD),
                f"{found}, and --incoming-actions expects one for the first frame too. "
                "Leave the flag out if each row leads from one frame to the next.",
            )


def rows_of(
    origin: str,
    length: int,
    given: Mapping[str, Values],
    settings: ImportSettings,
    action: Sequence[str] = (),
    called: Mapping[str, Sequence[str]] = {},
    naming: Callable[[str], str] = str,
) -> Rows:
    """Spread arrays over columns. `action` has those that the format knows to be the action."""
    given = with_usual_names(given)
    parts = () if settings.action else action or _action_parts(origin, given)
    columns: dict[str, Values] = {}
    names: dict[str, str] = {}
    ready: dict[str, Values] = {}
    members = {}
    for key, values in given.items():
        width, name = math.prod(values.shape[1:]), naming(key)
        spread = components_in(values)
        if plain_name(key).removesuffix("s") == REWARD:
            require(
                width == 1 and not ready,
                f"{origin} has {key} of shape {values.shape}, or another reward. Give one a step.",
            )
            ready[REWARD] = spread[0]
            continue
        own = members[key] = [name] if width == 1 else [f"{name}_{n}" for n in range(width)]
        require(
            columns.keys().isdisjoint(own),
            f"{origin} has another array that means the same as {key}. Leave one of them out.",
        )
        columns.update(zip(own, spread, strict=True))
        if len(called.get(key, ())) == width:
            names.update(zip(own, called[key], strict=True))
    shape = given[parts[0]].shape[1:] if len(parts) == 1 else None
    if shape == (1,) and given[parts[0]].dtype.kind != "f":
        shape = ()  # Stable-Baselines3 gives even a discrete action an axis of its own
    chosen = [name for key in parts for name in members[key]]
    return Rows(
        origin, length, columns, names, chosen, shape, ready=ready, clock=find_clock(columns)
    )


def _action_parts(origin: str, given: Mapping[str, Values]) -> list[str]:
    """Return `action`, or its members, or else the columns `action_*` in order."""
    keys = {plain_name(key): key for key in given}
    texts = {name: is_text(given[key]) for name, key in keys.items()}
    found = {name: RESERVED.fullmatch(name) for name in keys}
    numbered = {int(match[1]): name for name, match in found.items() if match and match[1]}
    named = [n for n in keys if PART.match(n) and not found[n] and not ABOUT.fullmatch(n)]
    whole, numbers = list(filter(is_action, given)), sorted(numbered)
    require(not {"action", "actions"} <= keys.keys(), f"{origin} has two actions. Rename one.")
    if not numbered:
        # An id beside a name says the same twice, so neither is a part.
        return whole or [keys[n] for n in named if len({texts[n] for n in named}) == 1]
    require(
        not whole, f"{origin} has both action and action_{numbers[0]}. Keep one of the two forms."
    )
    require(
        numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1,
        f"{origin} has the action columns {numbers}. Number them from 0, without gaps.",
    )
    in_order = (numbered[number] for number in numbers)
    return [
        keys[name if name in named else next(in_order)]
        for name in keys
        if name in numbered.values()
        or (name in named and texts[name] == texts[numbered[numbers[0]]])
    ]


def components_in(values: Values) -> list[Values]:
    width = math.prod(values.shape[1:])
    return list(np.ma.MaskedArray(values.reshape(len(values), width).T))


def known_rows(values: Values) -> NDArray[np.bool_]:
    return np.asarray(~np.ma.getmaskarray(values).any(axis=tuple(range(1, values.ndim))))


def rows_at(values: Values, rows: Numbers) -> Values:
    """Return these rows of a column, masked where it has no such row."""
    present = (rows >= 0) & (rows < len(values))
    picked = np.ma.array(np.zeros((len(rows), *values.shape[1:]), values.dtype), mask=True)
    picked[present] = values[rows[present]]
    return picked
