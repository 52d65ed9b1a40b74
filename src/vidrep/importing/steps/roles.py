"""Give each column its role: part of the action or of an input, the reward, or a label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from vidrep.core.errors import VidrepError, require, some_names, unknown_name
from vidrep.data.columns import ACTION, GUESS, INPUT, LABEL, REWARD, ColumnType, is_key, is_text
from vidrep.data.components import made_up_names
from vidrep.importing.names import KEY, MOVEMENT, Selection, matches
from vidrep.importing.settings import NOTHING, ImportSettings
from vidrep.importing.steps.key_events import keys_held
from vidrep.importing.steps.rows import NO_ROW, Rows, components_in, rows_at
from vidrep.importing.tables.tables import NO_KEYS, RESERVED, Values

SET = re.compile(r"\w\+\w")
# What becomes of a number where rows are merged into a step. A `sum` needs a row for every frame,
# and a `total` is of whatever rows there are.
Merge = Literal["first", "sum", "total", "tap"]


@dataclass
class Steps:
    """Still row by row."""

    columns: dict[str, Values] = field(default_factory=dict)
    """Under the names that a dataset gives them."""
    types: dict[str, ColumnType] = field(default_factory=dict)
    """For the names of their components."""
    merges: dict[str, list[Merge]] = field(default_factory=dict)
    """For each component."""
    roles: dict[str, list[str]] = field(default_factory=dict)
    """The names of the source's columns, or components, that went into each."""
    remarks: list[str] = field(default_factory=list)


def with_roles(rows: Rows, settings: ImportSettings) -> Steps:
    ready = {name: x for name, x in rows.ready.items() if not name.startswith(INPUT)}
    # A log that leaves most rewards blank writes only those that were paid. Others have lost some.
    sparse = REWARD in ready and not is_text(ready[REWARD]) and _mostly_blank(ready[REWARD])
    steps = Steps(ready, dict(rows.types), {REWARD: ["total" if sparse else "sum"]})
    taken = _take_action(rows, settings, steps)
    if rows.guessed is not None and any(map(RESERVED.fullmatch, taken)):
        action, steps.types[GUESS] = steps.columns[ACTION], steps.types[ACTION]
        for name, kept in ((ACTION, ~rows.guessed), (GUESS, rows.guessed)):
            steps.columns[name] = rows_at(action, np.where(kept, np.arange(len(kept)), NO_ROW))
    for selection in settings.inputs():
        taken += _take_input(rows, selection, steps)
    moving = _movements(rows, settings)
    for name, values in rows.columns.items():
        if name not in taken and values.count():
            steps.columns[LABEL + name] = values
            steps.roles.setdefault("labels", []).append(name)
            steps.merges[LABEL + name] = ["sum" if name in moving else "first"]
    for name, values in steps.columns.items():
        summed = "sum" in steps.merges.get(name, ())
        steps.columns[name] = _typed(rows.origin, name, values, summed, settings)
    return steps


def _mostly_blank(values: Values) -> bool:
    return bool(2 * np.ma.masked_invalid(values).count() < len(values))


def _movements(rows: Rows, settings: ImportSettings) -> set[str]:
    return {name for each in settings.movements() for name in _selected(rows, each)}


def _selected(rows: Rows, selection: Selection) -> list[str]:
    return selection.columns(list(rows.columns), rows.called)[selection.part]


def _take_action(rows: Rows, settings: ImportSettings, steps: Steps) -> list[str]:
    """Return the columns that it is made of."""
    found = {each: _selected(rows, each) for each in settings.actions()}
    for each, names in found.items():
        if not names and any(found.values()):
            raise VidrepError(
                f"{rows.origin}: {unknown_name('column', each.pattern, rows.columns)}"
            )
    chosen = [(name, each.key) for each, names in found.items() for name in names]
    chosen = list(dict.fromkeys(chosen)) or [(name, None) for name in rows.action]
    if not chosen and ACTION in rows.ready:
        stored = components_in(rows.ready[ACTION])
        names = list(rows.types[ACTION].components or made_up_names(ACTION, len(stored)))
        moving = {name for each in settings.movements() for name in each.columns(names)[each.part]}
        _describe_action(steps, names, stored, moving if settings.relative else set(rows.relative))
    if not chosen:
        return []
    parts = _action_parts(rows, chosen, bool(settings.action), steps)
    require(
        len(set(map(is_text, parts.values()))) == 1,
        f"{rows.origin} has names in some action columns and numbers in others. Use one or the "
        "other, or name each key that counts, as in --action keys=w.",
    )
    length = min(map(len, parts.values()))  # the last frame's may be left out
    action = np.ma.stack([each[:length] for each in parts.values()], axis=1)
    plain = [name for name in parts if not is_key(name)]
    if len(chosen) == 1 and plain:
        action = action[:, 0]
    elif plain and (len(plain) < len(parts) or len(plain) < len(chosen)):
        action = np.ma.asarray(action, np.float64)  # a mouse beside keys moves by no classes
    if rows.shape is not None and not settings.action:
        action = action.reshape(length, *rows.shape)
    steps.columns.pop(GUESS, None)
    steps.columns[ACTION] = action
    names = _names(rows, list(parts))
    all_keys = plain != list(parts) or len(plain) < len(chosen)
    steps.types[ACTION] = ColumnType(
        False,
        components=None if all(map(RESERVED.fullmatch, names)) else tuple(names),
        all_keys=all_keys and not any(key for _, key in chosen),
    )
    asked = _movements(rows, settings)
    moving = {name for name, column in zip(names, parts, strict=True) if column in asked}
    moving |= set() if settings.relative == (NOTHING,) else set(filter(MOVEMENT.fullmatch, names))
    _describe_action(steps, names, list(parts.values()), moving)
    if len(chosen) == 1 and not set(plain).isdisjoint(rows.sets):
        steps.merges[ACTION] = ["tap"]
    return [name for name, _ in chosen]


def _action_parts(
    rows: Rows, chosen: Sequence[tuple[str, str | None]], named: bool, steps: Steps
) -> dict[str, Values]:
    """Where keys stand beside numbers, each key that is ever held is a part, of 0 or 1."""
    texts = {name for name, key in chosen if key is None and is_text(rows.columns[name])}
    parts = {}
    for name, key in chosen:
        values = rows.columns[name]
        if key is None and not (named and name in texts and len(texts) < len(chosen)):
            parts[name] = values
            continue
        held = keys_held(f"{name} in {rows.origin}", values, str.lower)
        for each in [key.lower()] if key else held:
            parts[f"{name}={each}"] = held.get(each, np.ma.zeros(len(values), np.int8))
        wanted = {key.lower() for other, key in chosen if other == name and key}
        if key and (others := sorted(held.keys() - wanted)):
            steps.remarks.append(f"These keys are no part of --action: {some_names(others)}.")
    return parts


def _describe_action(
    steps: Steps, names: list[str], parts: Sequence[Values], moving: set[str]
) -> None:
    """Whole numbers that are only ever 0 or 1 are keys, unless exactly one of them always is 1."""
    switches = {
        name: part.filled(0)
        for name, part in zip(names, parts, strict=True)
        if len(names) > 1 and part.dtype.kind in "biu" and np.isin(part.filled(0), (0, 1)).all()
    }
    together = sum(each[: len(steps.columns[ACTION])] for each in switches.values())
    one_hot = np.max(together, initial=0) == 1 and np.mean(together) > 0.9
    keys = {name for name in names if is_key(name) or (name in switches and not one_hot)}
    if is_text(steps.columns[ACTION]):
        cells = set(parts[0].compressed().tolist()) if len(parts) == 1 else set()
        sets = any(map(SET.search, cells)) or (KEY.fullmatch(names[0]) and NO_KEYS in cells)
        keys, moving = set(names if sets else ()), set()
    merges: list[Merge] = ["sum" if n in moving else "tap" if n in keys else "first" for n in names]
    steps.roles[ACTION], steps.merges[ACTION], steps.merges[GUESS] = names, merges, merges


def _take_input(rows: Rows, selection: Selection, steps: Steps) -> list[str]:
    column, taken = INPUT + selection.name, _selected(rows, selection)
    if column in rows.ready:
        stored, taken = rows.ready[column], []
        whole = list(rows.types[column].components or made_up_names(column, stored.shape[1]))
        parts, names = components_in(stored)[selection.part], whole[selection.part]
    else:
        whole = selection.columns(list(rows.columns), rows.called)
        parts, names = [rows.columns[name] for name in taken], _names(rows, taken)
    require(
        parts and (selection.part.stop or 0) <= len(whole),
        f"{rows.origin} has {len(whole)} column(s) for the input {selection.name}; its columns "
        f"are: {some_names(list(rows.columns)) or 'none'}. Give every recording the input, or "
        "correct --input.",
    )
    require(
        not any(map(is_text, parts)),
        f"{rows.origin} has text in the input {selection.name}. Give numbers.",
    )
    length = min(map(len, parts))
    steps.columns[column] = np.ma.asarray(np.ma.stack([x[:length] for x in parts], axis=1), float)
    named = None if names == made_up_names(column, len(names)) else tuple(names)
    steps.types[column] = ColumnType(False, components=named)
    steps.roles[column] = names
    return taken


def _names(rows: Rows, columns: list[str]) -> list[str]:
    """Two arms may call their joints alike. Such names are told apart by their arrays'."""
    names = [rows.called.get(each, each) for each in columns]
    if len(set(names)) < len(names):
        names = [f"{c.rpartition('_')[0] or c}.{n}" for c, n in zip(columns, names, strict=True)]
    return names if len(set(names)) == len(names) else columns


def _typed(
    origin: str, column: str, values: Values, summed: bool, settings: ImportSettings
) -> Values:
    name = ACTION if column == GUESS else column.removeprefix(LABEL)
    discrete, continuous = matches(name, settings.discrete), matches(name, settings.continuous)
    if column.startswith(INPUT):
        return values
    require(
        not (discrete and continuous),
        f"{name} matches both --discrete and --continuous. Give it to one of them.",
    )
    if continuous or column == REWARD or (summed and not discrete):
        if is_text(values):
            raise VidrepError(
                f"{origin} has text such as {str(values.compressed()[0])!r} in {name}, which must "
                "be numbers. Correct it, or leave the cell empty."
            )
        return np.ma.asarray(values, np.float64)
    if discrete and values.dtype.kind == "f":
        values = np.ma.masked_invalid(values)
        numbers = values.filled(0)
        require(
            (numbers % 1 == 0).all(),
            f"{origin} has fractions in {name}, so it cannot be --discrete. "
            "Give whole numbers or names, or leave the flag out.",
        )
        return np.ma.array(numbers.astype(np.int64), mask=values.mask)
    return values
