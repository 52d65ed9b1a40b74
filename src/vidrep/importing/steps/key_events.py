"""Turn rows of keys that go down and up into the keys that are held after each."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from vidrep.core.errors import require
from vidrep.data.columns import ACTION, is_text
from vidrep.importing.names import KEY, MOVEMENT
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.frame_numbers import INDEX
from vidrep.importing.steps.rows import NO_ROW, Numbers, Rows, known_rows, rows_at
from vidrep.importing.tables.tables import NO_KEYS, Values, held_keys

STATE = re.compile(r"(?:is_)?(?:down|pressed)")
DOWN = re.compile(r"(?:key|button|mouse)?[ _-]?(?:down|press(?:ed)?)", re.IGNORECASE)
UP = re.compile(r"(?:key|button|mouse)?[ _-]?(?:up|released?)", re.IGNORECASE)
MAX_KEYS = 1024


def keys_held(name: str, values: Values, spell: Callable[[str], str]) -> dict[str, Values]:
    """Return, for each key in cells such as `a+w`, 1 where it is held and else 0."""
    cells: dict[object, int] = {}
    codes = np.array([cells.setdefault(cell, len(cells)) for cell in values.tolist()], np.int64)
    sets = [
        set(re.split(r"(?<=[^+])\+", spell(str(cell))))
        if str(cell).lower() != NO_KEYS
        else set[str]()
        for cell in cells
    ]
    keys = sorted(set[str]().union(*sets))
    require(
        len(keys) <= MAX_KEYS,
        f"{name} has {len(keys):,} different keys, and the limit is {MAX_KEYS:,}. Check that it "
        "is a column of keys.",
    )
    return {key: np.ma.array([key in each for each in sets], np.int8)[codes] for key in keys}


def as_states(rows: Rows, settings: ImportSettings) -> Rows | None:
    """Return None for a log that is not of events."""
    indices = (x for name, x in rows.columns.items() if INDEX.fullmatch(name) and not is_text(x))
    frame, clock = next(indices, None) if rows.frame is None else rows.frame, rows.clock
    moments = clock.values if frame is None and clock else frame
    if moments is None or not (found := _find_events(rows.columns)):
        return None
    key_column, event_column, keys, changes = found
    timed = np.flatnonzero(np.isfinite(np.ma.filled(moments.astype(np.float64), np.nan)))
    order = np.append(NO_ROW, timed[np.argsort(moments[timed], kind="stable")])
    down: set[object] = set()
    states = [NO_KEYS]
    for row in order[1:].tolist():
        if changes[row]:
            (down.add if changes[row] > 0 else down.discard)(keys[row])
        states.append(held_keys(list(down)))
    moving = {name for each in settings.movements() for name in each.columns(list(rows.columns))}
    columns = {
        name: _lasting(values, order, name in moving or bool(MOVEMENT.fullmatch(name)))
        for name, values in rows.columns.items()
        if name != event_column
    }
    unused = sum(key is not None for key in keys) > np.count_nonzero(np.take(changes, timed))
    remark = "Rows of keys that lack a time, or go neither down nor up, are passed over."
    return replace(
        rows,
        length=len(order),
        columns=columns | {key_column: np.ma.array(states, object)},
        ready={name: _lasting(values, order, True) for name, values in rows.ready.items()},
        action=() if settings.action else (key_column,),
        shape=None,
        clock=clock and clock._replace(values=np.append(np.nan, clock.values[order[1:]])),
        frame=None if frame is None else np.append(-1, np.asarray(frame, np.int64)[order[1:]]),
        sets={key_column},
        events=True,
        remarks=rows.remarks + (remark,) * bool(unused),
    )


def _lasting(values: Values, order: Numbers, momentary: bool) -> Values:
    """The mouse's place holds until it moves. A movement or a reward is 0 in all other rows."""
    values = rows_at(values, order)
    if momentary and not is_text(values):
        return np.ma.array(values.filled(0))
    latest = np.maximum.accumulate(np.where(known_rows(values), np.arange(len(order)), 0))
    return rows_at(values, latest)


def _find_events(
    columns: Mapping[str, Values],
) -> tuple[str, str, list[object], list[int]] | None:
    """Find a column of keys, and one in which they go down (1) and up (-1) by turns."""
    for key_column in filter(KEY.fullmatch, columns):
        cells = columns[key_column].tolist()
        # w is released as W if Shift went down meanwhile. Every log must then choose w.
        spellings = {str(key).lower(): key for key in sorted(set(cells) - {None}, key=str)}
        keys = [None if key is None else spellings[str(key).lower()] for key in cells]
        for name in [name for name in columns if name != key_column]:
            changes, of_moves = _changes(name, columns[name], keys), name.rstrip("s") == ACTION
            never_up = is_text(columns[name]) and not of_moves and set(changes) == {1}
            if never_up or _alternate(keys, changes, strict=of_moves):
                return key_column, name, keys, changes
    return None


def _changes(name: str, values: Values, keys: list[object]) -> list[int]:
    cells = values.tolist()
    if is_text(values):
        meanings = {c: bool(DOWN.fullmatch(c)) - bool(UP.fullmatch(c)) for c in set(cells) if c}
    else:
        meanings = {1: 1, 0: -1} if STATE.fullmatch(name) else {}
    return [0 if key is None else meanings.get(c, 0) for c, key in zip(cells, keys, strict=True)]


def _alternate(keys: list[object], changes: list[int], strict: bool) -> bool:
    """Tell events from moves called UP and DOWN, where no key has to go down before it goes up."""
    down: set[object] = set()
    released = stray = 0
    for key, change in zip(keys, changes, strict=True):
        if change > 0:
            down.add(key)
        elif change < 0 and key in down:
            down.remove(key)
            released += 1
        elif change < 0 or (strict and key is not None):
            stray += 1
    # A key may have been down when the log began.
    return released > 0 and stray <= min(released, len(set(keys)))
