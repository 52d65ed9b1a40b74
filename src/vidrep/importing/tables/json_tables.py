"""Read JSON records as a table. Objects and lists spread over columns; held keys are one name."""

import json
from collections.abc import Iterator
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, REWARD
from vidrep.importing.names import is_about_action, matches, plain_name
from vidrep.importing.settings import ImportSettings
from vidrep.importing.tables.json_shapes import find_records
from vidrep.importing.tables.tables import (
    NO_KEYS,
    NO_NUMBER,
    NUMBER_LIKE,
    TRUTHS,
    Table,
    check_names,
    check_size,
    held_keys,
)


def read_json_lines(path: Path, text: str, settings: ImportSettings) -> Table:
    records: dict[int, object] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            require(
                isinstance(record, dict),
                f"Line {number} of {path} is not a whole JSON object. "
                'Give one on each line, such as {"action": 2}.',
            )
            records[number] = record
    return table_of_records(path, records, settings, len(text))


def read_json(path: Path, text: str, settings: ImportSettings) -> Table:
    """Read one JSON document, whose records count as its lines. Metadata has no rows."""
    try:
        records = find_records(json.loads(text), path, settings.column_names())
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":
            return read_json_lines(path, text, settings)
        raise VidrepError(
            f"{path} is not whole JSON ({error}). Correct it, or replace it with a complete copy."
        ) from error
    return table_of_records(path, dict(enumerate(records, 1)), settings, len(text))


def table_of_records(
    path: Path, records: dict[int, object], settings: ImportSettings, characters: int
) -> Table:
    """`records` are JSON objects by their lines."""
    fields: dict[str, list[object]] = {}
    for record in records.values():
        for name, value in _fields("", record):
            fields.setdefault(name, []).append(value)
    sets = {name for name, values in fields.items() if _is_set(path, name, values, settings)}
    rows = []
    for line, record in records.items():
        cells = [
            cell
            for name, value in _fields("", record)
            for cell in ([(name, held_keys(value))] if name in sets else _cells(name, value))
        ]
        check_names(path, line, [name for name, _ in cells])
        rows.append(dict(cells))
    names = dict.fromkeys(name for row in rows for name in row)
    check_size(path, len(rows), len(names), characters)
    parts = _action_parts(path, records, rows, fields)
    texts = sets | {name for name, values in fields.items() if _is_text(name, values)}
    columns = {name: [row.get(name, "") for row in rows] for name in names}
    table = Table(path, columns, list(records), action_parts=parts)
    return table._replace(names=frozenset(texts), sets=frozenset(sets))


def _fields(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(f"{name}_" * bool(name) + plain_name(key), item)
    elif value is not None:
        yield name, value


def _cells(name: str, value: object) -> Iterator[tuple[str, str]]:
    if not isinstance(value, list):
        yield name, str(value).strip()
        return
    for place, item in enumerate(value):
        for field in _fields(f"{name}_{place}", item):
            yield from _cells(*field)


def _is_text(name: str, values: list[object]) -> bool:
    """Strings are text, such as typed letters and digits, unless they are a column of numbers."""
    strings = [value.strip().lower() for value in values if isinstance(value, str)]
    if len(strings) < len(values) or name in ("frame", REWARD):
        return False
    numbers = set(filter(NUMBER_LIKE.fullmatch, strings))
    words = set(strings) - numbers - (NO_NUMBER - {NO_KEYS}) - TRUTHS.keys()
    seldom = 2 * strings.count("") > len(strings) and not is_about_action(name)
    return bool(words or seldom) and all(map(str.isdecimal, numbers))


def _is_set(path: Path, name: str, values: list[object], settings: ImportSettings) -> bool:
    """Lists of names are sets, unless all have one length and so could have a meaning by place."""
    lists = [value for value in values if isinstance(value, list)]
    items = [item for each in lists for item in each]
    lengths = {len(value) if isinstance(value, list) else 1 for value in values}
    chosen = [each for each in settings.actions() if each.columns([name])]
    if not lists or any(isinstance(item, list | dict) for item in items):
        return False
    if any(each.key for each in chosen) or (chosen and 0 in lengths):
        return True
    if not items:
        return False
    if all(isinstance(item, str) for item in items):
        lone = max(lengths) == 1 and not all(map(NUMBER_LIKE.fullmatch, items))
        return len(lengths) > 1 or lone or matches(name, settings.discrete)
    if len(lengths) > 1 and (chosen or matches(name, settings.discrete)):
        return True
    require(
        not is_about_action(name) or len(lengths - {0}) < 2,
        f"{path} has lists of {min(lengths - {0})} and of {max(lengths)} numbers in {name}. Give "
        f"them one length, or pass --discrete {name} if they are the codes of held keys.",
    )
    return False


def _action_parts(
    path: Path,
    records: dict[int, object],
    rows: list[dict[str, str]],
    fields: dict[str, list[object]],
) -> tuple[str, ...]:
    """Name the columns inside actions that are objects. A button left out is not pressed."""
    objects = {
        line: (plain_name(key), value)
        for line, record in records.items()
        for key, value in (record.items() if isinstance(record, dict) else ())
        if plain_name(key).removesuffix("s") == ACTION and isinstance(value, dict)
    }
    inside = {name for each in objects.values() for name, _ in _fields(*each)}
    columns = dict.fromkeys(name for row in rows for name in row)
    parts = [
        n for n in columns if n in inside or (n not in fields and n.rpartition("_")[0] in inside)
    ]
    buttons = {name for name in inside if all(isinstance(x, bool) for x in fields[name])}
    for line, row in zip(records, rows, strict=True):
        absent = [name for name in parts if name not in row] if line in objects else []
        if not buttons.issuperset(absent) and len(absent) < len(parts):
            raise VidrepError(
                f"Line {line} of {path} has an action without {min(set(absent) - buttons)}. Give "
                "every action the same parts, or write null for the whole of one that is unknown."
            )
        row.update(dict.fromkeys(buttons.intersection(absent), "false"))
    # Buttons come in the order in which they were first pressed, which differs between files.
    return tuple(sorted(parts) if buttons.issuperset(parts) else parts)
