"""Find the rows of a log in a JSON document, whichever way its writer nested them."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from vidrep.core.errors import require
from vidrep.importing.logs.clocks import CLOCK
from vidrep.importing.names import is_about_action


def find_records(document: object, path: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """Find the rows: in a list, in lists side by side, or under frames' or recordings' names."""
    if isinstance(document, list):
        return [_record(row, path, names) for row in document]
    if not isinstance(document, dict) or not document:
        return []
    if all(re.search(r"\d", key) and not is_about_action(key) for key in document):
        nested = {key: _nested(rows, path, names) for key, rows in document.items()}
        if all(nested.values()):
            return [{"recording": key, **row} for key, rows in nested.items() for row in rows]
        index = "frame" if all(map(str.isdecimal, document)) else "image"
        return [{index: key, **_record(row, path, names)} for key, row in document.items()]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if not lists:
        inner = (find_records(value, path, names) for value in document.values())
        return max(inner, key=len)
    actions = [len(value) for key, value in lists.items() if is_about_action(key)]
    rows = max(actions or map(len, lists.values()))
    columns = {key: value for key, value in lists.items() if abs(len(value) - rows) <= 1}
    tables = {key: value for key, value in lists.items() if _are_objects(value)}
    if tables and not actions:
        if all(each[0].keys() == next(iter(tables.values()))[0].keys() for each in tables.values()):
            named = len(tables) > 1
            return [{"recording": k, **r} if named else r for k, t in tables.items() for r in t]
        return max(tables.values(), key=len)
    [only] = tables.values() if len(tables) == len(columns) == 1 else [[{}]]
    if any(is_about_action(key) or CLOCK.fullmatch(key) for key in only[0]):
        return only  # a list that is called actions, and holds whole rows
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]


def _nested(rows: object, path: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return a recording's rows, and none for what may be one frame's record or vector."""
    if isinstance(rows, dict) and all(isinstance(each, list) for each in rows.values()):
        return find_records(rows, path, names) if len(rows) > 1 else []
    return rows if isinstance(rows, list) and _are_objects(rows) else []


def _are_objects(rows: list[object]) -> bool:
    return bool(rows) and all(isinstance(row, dict) for row in rows)


def _record(row: object, path: Path, names: Sequence[str]) -> dict[str, Any]:
    """Name bare values after `--columns`, or after the file, as in `clip_actions.json`."""
    if isinstance(row, dict):
        return row
    if not names:
        return {re.split(r"[-_. ]", path.stem)[-1]: row}
    values = row if isinstance(row, list) else [row]
    require(
        len(values) == len(names),
        f"{path} has a row of {len(values)} values, and --columns names {len(names)}. Name each.",
    )
    return dict(zip(names, values, strict=True))
