"""Read JSON Lines as a table. Objects and lists spread over columns; a set of keys is one name."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION
from vidrep.importing.logs.tables import NUMBER_LIKE, Table, check_names, check_size
from vidrep.importing.names import matches, plain_name

NO_KEYS = "none"


def read_json_lines(path: Path, text: str, discrete: Sequence[str]) -> Table:
    records = {}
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
    return table_of_records(path, records, discrete, len(text))


def table_of_records(
    path: Path, records: dict[int, object], discrete: Sequence[str], characters: int
) -> Table:
    """`records` are JSON objects by their lines."""
    fields: dict[str, list[object]] = {}
    for record in records.values():
        for name, value in _fields("", record):
            fields.setdefault(name, []).append(value)
    sets = {name for name, values in fields.items() if _is_set(path, name, values, discrete)}
    rows = []
    for line, record in records.items():
        cells = [
            cell
            for name, value in _fields("", record)
            for cell in ([(name, _held(value))] if name in sets else _cells(name, value))
        ]
        check_names(path, line, [name for name, _ in cells])
        rows.append(dict(cells))
    names = dict.fromkeys(name for row in rows for name in row)
    check_size(path, len(rows), len(names), characters)
    parts = _action_parts(path, records, rows, fields)
    columns = {name: [row.get(name, "") for row in rows] for name in names}
    return Table(path, columns, list(records), names=frozenset(sets), action_parts=parts)


def _is_action(name: str) -> bool:
    return name.partition("_")[0].removesuffix("s") == ACTION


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


def _is_set(path: Path, name: str, values: list[object], discrete: Sequence[str]) -> bool:
    """Lists of names are sets, unless all have one length and so could have a meaning by place."""
    lists = [value for value in values if isinstance(value, list)]
    items = [item for each in lists for item in each]
    lengths = {len(value) if isinstance(value, list) else 1 for value in values}
    if not items or any(isinstance(item, list | dict) for item in items):
        return False
    if all(isinstance(item, str) for item in items):
        lone = max(lengths) == 1 and not all(map(NUMBER_LIKE.fullmatch, items))
        return len(lengths) > 1 or lone or matches(name, discrete)
    if len(lengths) > 1 and matches(name, discrete):
        return True
    require(
        not _is_action(name) or len(lengths - {0}) < 2,
        f"{path} has lists of {min(lengths - {0})} and of {max(lengths)} numbers in {name}. Give "
        f"them one length, or pass --discrete {name} if they are the codes of held keys.",
    )
    return False


def _held(keys: object) -> str:
    listed = keys if isinstance(keys, list) else [keys]
    return "+".join(sorted({str(key).strip() or repr(key) for key in listed})) or NO_KEYS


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
