"""Read a CSV, TSV or JSON Lines file into columns of text, however it was saved."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vidrep.core.errors import VidrepError, require
from vidrep.sources.steps import plain_name

JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = frozenset({".csv", ".tsv", *JSON_SUFFIXES})
DELIMITERS = ";\t,|"  # in a table of one column the first wins, which leaves decimal commas whole
HEADER_WITHIN = 50  # rows
RESERVED = re.compile(r"frame|rewards?|actions?(?:[_.\[]?(\d+)\]?)?")
NUMBER_LIKE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,' \u00a0\u202f\u2019]*(?:[eE][-+]?\d+)?")
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
NO_NUMBER = MISSING | {"none", "inf", "-inf", "infinity", "-infinity"}  # but maybe names


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    """The line of the file on which each row stands."""
    gaps: tuple[int, ...] = ()
    """Lines between rows that were left out as empty, but could be rows without values."""
    delimiter: str = ""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(path: Path) -> Table:
    try:
        text = _decode(path.read_bytes())
    except OSError as error:
        raise VidrepError(f"{path} cannot be read ({error.strerror}). Check the file.") from error
    require(
        text is not None and "\0" not in text,
        f"{path} is not text. Save it as CSV or JSON Lines, in UTF-8.",
    )
    read = _json_lines if path.suffix.lower() in JSON_SUFFIXES else _delimited
    table = read(path, re.sub(r"\r+\n?", "\n", text or "").rstrip("\x1a"))
    require(table.lines, f"{path} has no rows. Fill it in, or remove it.")
    return table


def _decode(data: bytes) -> str | None:
    encodings = ["utf-8-sig", "cp1252"]
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in data[:2]:
        encodings = ["utf-16-le" if data[0] else "utf-16-be"]
    for encoding in encodings:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def _json_lines(path: Path, text: str) -> Table:
    rows, lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        require(
            isinstance(record, dict),
            f"Line {number} of {path} is not a whole JSON object. "
            'Give one on each line, such as {"action": 2}.',
        )
        cells = [cell for key, value in record.items() for cell in _flatten(plain_name(key), value)]
        _check_names(path, number, [name for name, _ in cells])
        rows.append(dict(cells))
        lines.append(number)
    names = dict.fromkeys(name for row in rows for name in row)
    return Table(path, {name: [row.get(name, "") for row in rows] for name in names}, lines)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(f"{name}_{plain_name(str(key))}", item)
    elif value is not None:
        yield name, str(value).strip()


def _delimited(path: Path, text: str) -> Table:
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the delimiter
        text = text[hint.end() - 1 :]
    delimiter, header = _find_header(path, text, hint[1] if hint else DELIMITERS)
    names = [plain_name(cell.lstrip("#")) for cell in header.cells]  # numpy.savetxt adds the #
    _check_names(path, header.line, [name for name in names if name])
    below = [row for row in _rows(path, text, delimiter, header.line) if not _is_comment(row)]
    # A lone "" is how Python and pandas write a missing value in a table of one column.
    rows = [row for row in below if any(row.cells) or (row.cells == [""] and len(names) == 1)]
    lines = [row.line for row in rows]
    used = set(lines)
    gaps = [row.line for row in below if row.line not in used and len(row.cells) >= len(names) - 1]
    for row in rows:
        require(
            not any(row.cells[len(names) :]),
            f"Line {row.line} of {path} has {len(row.cells)} cells, and the header has "
            f"{len(names)}. If numbers have decimal commas, separate cells with semicolons.",
        )
        require(
            row.cells != header.cells,
            f"Line {row.line} of {path} repeats the header. Give each recording a file of its own.",
        )
    require(
        len(rows) < 2 or text.endswith("\n") or len(rows[-1].cells) >= len(rows[-2].cells),
        f"{path} ends in the middle of its last row. Replace it with a complete copy.",
    )
    columns = {}
    for place, name in enumerate(names):
        cells = [row.cells[place] if place < len(row.cells) else "" for row in rows]
        if name and name != "unnamed:_0":
            columns[name] = cells
        else:  # pandas and R number the rows in a first column without a name
            require(
                not any(cells) or (place == 0 and all(map(str.isdecimal, cells))),
                f"Column {place + 1} of {path} has values but no name. Name it in the header.",
            )
    inside = tuple(line for line in gaps if lines and line < lines[-1])
    return Table(path, columns, lines, inside, delimiter)


def _rows(path: Path, text: str, delimiter: str, skip: int = 0) -> Iterator[_Row]:
    """Yield the rows below the first `skip` lines. A line of spaces has no cells."""
    lines = islice(io.StringIO(text), skip, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    source = text.split("\n")
    try:
        for cells in reader:
            line = skip + reader.line_num
            blank = not source[line - 1].strip(" ")
            yield _Row(line, [] if blank else [cell.strip() for cell in cells])
    except csv.Error as error:
        raise VidrepError(
            f"Line {skip + reader.line_num} of {path} is not CSV ({error}). Check its quotes."
        ) from error


def _is_comment(row: _Row) -> bool:
    return bool(row.cells) and row.cells[0].startswith("# ")


def _find_header(path: Path, text: str, delimiters: str) -> tuple[str, _Row]:
    """Return the delimiter and the header that name the most columns, reserved ones above all."""
    start = "\n".join(text.split("\n", 4 * HEADER_WITHIN)[:-1]) or text
    found = []
    for delimiter in delimiters:
        rows = [row for row in _rows(path, start, delimiter) if any(row.cells)][:HEADER_WITHIN]
        if header := _header(rows):
            score = _reserved(header), sum(map(bool, header.cells))
            found.append((score, delimiter, header))
    require(
        found,
        f"{path} has no header. Begin it with a row that names the columns, such as: action,reward",
    )
    _, delimiter, header = max(found, key=lambda entry: entry[0])
    return delimiter, header


def _reserved(row: _Row) -> int:
    return sum(bool(RESERVED.fullmatch(plain_name(cell.lstrip("#")))) for cell in row.cells)


def _header(rows: list[_Row]) -> _Row | None:
    """Tell the header from a title above it and from rows of text below it."""
    worded = [n for n, row in enumerate(rows) if not any(map(NUMBER_LIKE.fullmatch, row.cells))]
    most = max((_reserved(rows[n]) for n in worded), default=0)
    if most:
        fitting = [n for n in worded if _reserved(rows[n]) == most]
    else:
        widths = [sum(map(bool, row.cells)) for row in rows]
        fitting = [n for n in worded if widths[n] >= max(widths[n:])]
    if not fitting:
        return None
    number = fitting[0]
    while number + 1 in (fitting if most else worded) and (
        most or _heads_numbers(rows[number + 1], rows[number + 2 :])
    ):
        number += 1
    return rows[number]


def _heads_numbers(row: _Row, below: list[_Row]) -> bool:
    """Say whether the row has a name, not a mark for a missing value, above a column of numbers."""
    for place, cell in enumerate(row.cells):
        cells = [other.cells[place] for other in below if any(other.cells[place : place + 1])]
        if cells and cell.lower() not in NO_NUMBER and all(map(NUMBER_LIKE.fullmatch, cells)):
            return True
    return False


def _check_names(path: Path, line: int, names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise VidrepError(f"Line {line} of {path} names the column {twice} twice. Rename one.")
