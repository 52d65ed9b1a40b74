"""Find the rows of a log in a JSON document, whichever way its writer nested them."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from vidrep.core.errors import require
from vidrep.importing.names import CLOCK, is_about_action

FRAME = re.compile(r"\d+|.*\.(?:jpe?g|png|bmp|webp|tiff?)|(?:frame|img|image)\D?\d+", re.IGNORECASE)


def find_records(document: object, path: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """Find the rows: in a list, in lists side by side, or under frames' or recordings' names."""
    if isinstance(document, list):
        return [_record(row, path, names) for row in document]
    if not isinstance(document, dict) or not document:
        return []
    if all(map(FRAME.fullmatch, document)):
        index = "frame" if all(map(str.isdecimal, document)) else "image"
        if not all(isinstance(rows, list) and _are_objects(rows) for rows in document.values()):
            return [{index: key, **_record(row, path, names)} for key, row in document.items()]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if not lists:
        inner = {key: find_records(value, path, names) for key, value in document.items()}
        return _of_recordings(inner)
    actions = [len(value) for key, value in lists.items() if is_about_action(key)]
    rows = max(actions or map(len, lists.values()))
    columns = {key: value for key, value in lists.items() if abs(len(value) - rows) <= 1}
    tables = {key: value for key, value in lists.items() if _are_objects(value)}
    if tables and not actions:
        return _of_recordings(tables)
    [only] = tables.values() if len(tables) == len(columns) == 1 else [[{}]]
    if any(is_about_action(key) or CLOCK.fullmatch(key) for key in only[0]):
        return only  # a list that is called actions, and holds whole rows
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]


def _of_recordings(tables: dict[str, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Join tables that have the same columns, under their names. Else take the longest."""
    filled = {key: rows for key, rows in tables.items() if rows}
    if len(filled) > 1 and len({tuple(rows[0]) for rows in filled.values()}) == 1:
        return [{"recording": key, **row} for key, rows in filled.items() for row in rows]
    return max(tables.values(), key=len)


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
