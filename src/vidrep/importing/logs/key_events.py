"""Turn rows of keys that go down and up into the keys that are held at each frame."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION, LABEL, is_text
from vidrep.importing.logs.tables import Values, held_keys

KEY = re.compile(r"keys?|key_?(?:name|code|sym)|button|code|input|control")
STATE = re.compile(r"(?:is_)?(?:down|pressed)")
DOWN = re.compile(r"(?:key|button|mouse)?[ _-]?(?:down|press(?:ed)?)", re.IGNORECASE)
UP = re.compile(r"(?:key|button|mouse)?[ _-]?(?:up|released?)", re.IGNORECASE)


class KeyEvents(NamedTuple):
    columns: tuple[str, str]
    """Those of the key and of what it did."""
    keys: list[object]
    changes: list[int]
    """For each row: 1 if its key went down, -1 if it went up, and else 0."""

    def passed_over(self, timed: NDArray[np.int64]) -> int:
        """Count the rows that name a key, and either lack a time or say neither down nor up."""
        used = sum(self.changes[row] != 0 for row in timed.tolist())
        return sum(key is not None for key in self.keys) - used

    def held(self, rows: NDArray[np.int64], moments: NDArray[np.float64], count: int) -> Values:
        """Name the keys held at each frame. `moments` gives each of `rows` its time, in frames.

        A tap that falls between two frames counts for the earlier one.
        """
        since: dict[object, float] = {}
        spans = []
        for row, moment in zip(rows.tolist(), moments.tolist(), strict=True):
            if self.changes[row] > 0:
                since.setdefault(self.keys[row], moment)  # a key that is held repeats its event
            elif self.changes[row] < 0 and self.keys[row] in since:
                spans.append((self.keys[row], since.pop(self.keys[row]), moment))
        held: list[list[object]] = [[] for _ in range(count)]
        for key, down, up in [*spans, *((key, down, count) for key, down in since.items())]:
            first, stop = int(np.ceil(down)), int(np.ceil(up))
            if first == stop:
                first, stop = int(np.floor(down)), int(np.floor(down)) + 1
            for keys in held[max(first, 0) : max(stop, 0)]:
                keys.append(key)
        return np.ma.array([held_keys(keys) for keys in held], object)


def find_key_events(columns: Mapping[str, Values]) -> KeyEvents | None:
    """Find a column of keys, and one in which they go down and up by turns."""
    for key_column in columns:
        if not KEY.fullmatch(key_column.removeprefix(LABEL)):
            continue
        spellings: dict[str, object] = {}  # w is released as W if Shift went down meanwhile
        cells = columns[key_column].tolist()
        keys = [
            None if key is None else spellings.setdefault(str(key).lower(), key) for key in cells
        ]
        for name in [name for name in columns if name != key_column]:
            changes = _changes(name.removeprefix(LABEL), columns[name], keys)
            of_moves = name.removeprefix(LABEL) == ACTION
            never_up = is_text(columns[name]) and not of_moves and set(changes) == {1}
            if never_up or _alternate(keys, changes, strict=of_moves):
                return KeyEvents((key_column, name), keys, changes)
    return None


def _changes(name: str, values: Values, keys: list[object]) -> list[int]:
    cells = values.tolist() if values.ndim == 1 else []
    if is_text(values):
        meanings = {c: bool(DOWN.fullmatch(c)) - bool(UP.fullmatch(c)) for c in set(cells) if c}
    else:
        meanings = {1: 1, 0: -1} if STATE.fullmatch(name) else {}
    return [0 if key is None else meanings.get(c, 0) for c, key in zip(cells, keys, strict=False)]


def _alternate(keys: list[object], changes: list[int], strict: bool) -> bool:
    """Tell events from moves called UP and DOWN, where no key has to go down before it goes up."""
    down: set[object] = set()
    released = stray = 0
    for key, change in zip(keys, changes, strict=False):
        if change > 0:
            down.add(key)
        elif change < 0 and key in down:
            down.remove(key)
            released += 1
        elif change < 0 or (strict and key is not None):
            stray += 1
    # A key may have been down when the log began.
    return released > 0 and stray <= min(released, len(set(keys)))
