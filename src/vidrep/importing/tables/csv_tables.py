"""Read delimited text as a table. The `csv` module splits it, and this finds header and rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vidrep.core.errors import VidrepError, require
from vidrep.importing.names import plain_name
from vidrep.importing.tables.tables import (
    MISSING,
    NO_NUMBER,
    NUMBER_LIKE,
    RESERVED,
    TRUTHS,
    UNIT,
    Table,
    check_names,
    check_size,
)

DELIMITERS = ";\t,|"  # in a table of one column the first wins, which leaves decimal commas whole
HEADER_WITHIN = 50  # rows


class _Row(NamedTuple):
    line: int
    cells: list[str]
    marked: bool
    """It begins with `# `, as a comment does."""
    spaced: bool


def read_delimited(path: Path, text: str, given: Sequence[str], spaces: bool) -> Table:
    """`given` names the columns in place of a header. With `spaces`, those may separate cells."""
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the delimiter
        text = text[hint.end() - 1 :]
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    if spaces and _is_spaced_out(lines):
        lines = [_with_tabs(line) for line in lines]
    delimiters = hint[1] if hint else DELIMITERS
    delimiter, header = (
        _given_header(path, lines, delimiters, given)
        if given
        else _find_header(path, lines, delimiters)
    )
    names = [plain_name(cell.lstrip("#")) for cell in header.cells]  # numpy.savetxt adds the #
    check_names(path, header.line, [name for name in names if name])
    below = _without_comments(path, names, list(_rows(path, lines, delimiter, header.line)))
    # A lone "" is how Python and pandas write a missing value in a table of one column.
    rows = [row for row in below if any(row.cells) or (row.cells == [""] and len(names) == 1)]
    if rows and _gives_units(header, rows[0], rows[1:HEADER_WITHIN]):
        units, *rows = rows
        below = [row for row in below if row.line > units.line]
    check_size(path, len(rows), len(names), len(text))
    for row in rows:
        require(
            not any(row.cells[len(names) :]),
            f"Line {row.line} of {path} has {len(row.cells)} cells, and the header has "
            f"{len(names)}. If numbers have decimal commas, separate cells with semicolons.",
        )
        require(
            row.cells != header.cells,
            f"Line {row.line} of {path} repeats the header, line {header.line}. Give each "
            "recording a file of its own, which begins with the names of its columns.",
        )
    require(
        len(rows) < 2 or text.endswith("\n") or len(rows[-1].cells) >= len(rows[-2].cells),
        f"{path} ends in the middle of its last row. Replace it with a complete copy.",
    )
    used = {row.line for row in rows}
    last = max(used, default=0)
    empty = (row for row in below if row.line not in used and row.line < last)
    gaps = tuple(row.line for row in empty if len(row.cells) >= len(names) - 1)
    certain = given or header.marked or _reserved(header) or _heads_numbers(header, rows)
    columns = _columns(path, names, rows)
    remarks = tuple(
        f"Line {row.line} of {path} begins with #, and was read as a row. If it is a comment, "
        "remove it."
        for row in rows
        if row.marked
    )
    doubtful = None if certain else header.line
    return Table(path, columns, sorted(used), gaps, delimiter, doubtful, remarks=remarks[:1])


def _columns(path: Path, names: list[str], rows: list[_Row]) -> dict[str, list[str]]:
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
    return columns


def _rows(path: Path, lines: list[str], delimiter: str, skip: int = 0) -> Iterator[_Row]:
    """Yield the rows below the first `skip` lines. A line of spaces has no cells."""
    dialect = csv.excel()
    dialect.delimiter, dialect.skipinitialspace = delimiter, True
    reader, first = csv.reader(islice(lines, skip, None), dialect), skip
    try:
        for cells in reader:
            own = lines[first : skip + reader.line_num]
            if any("\n" in cell for cell in cells):
                # Strictness is for these rows alone, since it refuses harmless things too.
                next(csv.reader((re.sub('" +', '"', line) for line in own), dialect, strict=True))
                inside = (line for cell in cells for line in cell.split("\n")[1:])
                rows = (
                    line
                    for line in inside
                    if _is_spaced(line, delimiter) <= _is_spaced(lines[0], delimiter)
                )
                if any(line.count(delimiter) >= len(cells) - 1 > 0 for line in rows):
                    raise csv.Error("the lines inside it look like rows")
            cells = [cell.strip() for cell in cells] if own[0].strip(" \n") else []
            first = skip + reader.line_num
            yield _Row(
                first, cells, own[0].lstrip(" ").startswith("# "), _is_spaced(own[0], delimiter)
            )
    except csv.Error as error:
        raise VidrepError(
            f"Line {first + 1} of {path} has a quote that is not closed, or a cell of over "
            f"{csv.field_size_limit():,} letters ({error}). Close the quote, or remove it."
        ) from error


def _is_spaced(line: str, delimiter: str) -> bool:
    """Say whether a space follows a delimiter, as it does in prose."""
    return f"{delimiter} " in line


def _without_comments(path: Path, names: list[str], rows: list[_Row]) -> list[_Row]:
    """A line that begins with `# ` is a comment, unless it has the shape and types of a row."""
    if not any(row.marked for row in rows):
        return rows
    plain = [row for row in rows if not row.marked and any(row.cells)]
    width = min((len(row.cells) for row in plain), default=len(names))
    numeric = [place for place in range(len(names)) if _are_numbers(place, plain)]
    spaced = any(row.spaced for row in plain)
    first_is_action = bool(RESERVED.fullmatch(names[0]))

    def fits(row: _Row) -> bool:
        cells = (cell for place in numeric for cell in row.cells[place : place + 1])
        return (
            min(width, len(names)) <= len(row.cells)
            and row.spaced <= spaced
            and not any(row.cells[len(names) :])
            and all(_is_number(cell) or cell.lower() in NO_NUMBER for cell in cells)
            and not (first_is_action and len(row.cells) == 1)
        )

    comments = {row.line for row in rows if row.marked and not fits(row)}
    for row in rows:
        require(
            not row.marked
            or row.line in comments
            or not (comments or first_is_action or len(row.cells) == 1),
            f"It is ambiguous whether line {row.line} of {path}, which begins with #, is a comment "
            "or a row. Remove it, or put its first cell in quotes.",
        )
    return [row for row in rows if row.line not in comments]


def _find_header(path: Path, lines: list[str], delimiters: str) -> tuple[str, _Row]:
    """Return the delimiter and the header that name the most columns, reserved ones above all."""
    found = []
    for delimiter in delimiters:
        rows: list[_Row] = []
        with suppress(VidrepError):  # it is raised again if this delimiter is chosen
            for row in _rows(path, lines[: 4 * HEADER_WITHIN], delimiter):
                rows += [row] if any(row.cells) else []
        if header := _header(rows[:HEADER_WITHIN]):
            score = _reserved(header), sum(map(bool, header.cells))
            found.append((score, delimiter, header))
    # A row of data stays whole, and so looks like one name, under the delimiters that it lacks.
    best = max(found, key=lambda entry: entry[0], default=None)
    if best is None or (best[0] == (0, 1) and _splits_like_all(best[2], lines)):
        raise VidrepError(
            f"{path} has no header. Begin it with a row that names the columns, such as: "
            "action,reward. Or name them with --columns."
        )
    return best[1], best[2]


def _given_header(
    path: Path, lines: list[str], delimiters: str, names: Sequence[str]
) -> tuple[str, _Row]:
    """Return the delimiter, and the names as a row above the first or in place of a header."""
    start = [line for line in lines[:HEADER_WITHIN] if line.strip()]
    common = (mark for mark in delimiters if 2 * sum(mark in line for line in start) > len(start))
    delimiter = next(common, delimiters[0])
    filled = (row for row in _rows(path, lines, delimiter) if any(row.cells))
    rows = list(islice(filled, HEADER_WITHIN))
    fitting = [r for r in rows if len(r.cells) >= len(names) and not any(r.cells[len(names) :])]
    require(
        2 * len(fitting) > len(rows),
        f"{path} has {max((len(row.cells) for row in rows), default=0)} columns, and --columns "
        f"names {len(names)}. Name each.",
    )
    first, *below = fitting
    own = [plain_name(cell.lstrip("#")) for cell in first.cells[: len(names)]]
    worded = not any(map(_is_number, own)) and _heads_numbers(first, below)
    replaced = worded or own == list(map(plain_name, names))
    return delimiter, _Row(first.line - (not replaced), list(names), False, False)


def _is_spaced_out(lines: list[str]) -> bool:
    """Say whether spaces separate the cells, as they do where most rows have no other mark."""
    rows = [line for line in lines[:HEADER_WITHIN] if line.strip() and not line.startswith("#")]
    marked = sum(
        bool(re.search(r"[;\t|]|(?<!\d),|,(?!\d)", row)) or " " not in row.strip() for row in rows
    )
    commas = all("," in row for row in rows)
    return 2 * marked < len(rows) and not commas


def _with_tabs(line: str) -> str:
    mark = "# " if line.startswith("# ") else ""
    cells = re.findall(r'"[^"]*"|\d{4}-\d\d-\d\d \d\d:\S+|\S+', line.removeprefix(mark))
    return mark + "\t".join(cells) + "\n"


def _splits_like_all(header: _Row, lines: list[str]) -> bool:
    below = [line for line in lines[header.line - 1 :][:HEADER_WITHIN] if line.strip()]
    return not header.cells[1:] and any(all(mark in line for line in below) for mark in DELIMITERS)


def _reserved(row: _Row) -> int:
    return sum(bool(RESERVED.fullmatch(plain_name(cell.lstrip("#")))) for cell in row.cells)


def _header(rows: list[_Row]) -> _Row | None:
    """Tell the header from a title above it and from rows of text below it."""
    rows = [
        row
        for n, row in enumerate(rows)
        if n == 0 or not _gives_units(rows[n - 1], row, rows[n + 1 :])
    ]
    worded = [n for n, row in enumerate(rows) if not any(map(NUMBER_LIKE.fullmatch, row.cells))]
    most = max((_reserved(rows[n]) for n in worded), default=0)
    if most:
        fitting = [n for n in worded if _reserved(rows[n]) == most]
    else:
        values = {*TRUTHS, *MISSING} - {""}
        named = [
            row._replace(cells=["" if c.lower() in values else c for c in row.cells])
            for row in rows
        ]
        worded = [
            n for n in worded if named[n] == rows[n] or _heads_numbers(named[n], rows[n + 1 :])
        ]
        widths = [sum(map(bool, row.cells)) for row in rows]
        fitting = [n for n in worded if widths[n] >= max(widths[n:])]
    if not fitting:
        return None
    number = fitting[0]
    while number + 1 in (fitting if most else worded) and (
        most or _heads_numbers(rows[number + 1], rows[number + 2 :])
    ):
        number += 1
    while number - 1 in worded and _is_value_below(rows[number - 1], *rows[number:]):
        number -= 1
    return rows[number]


def _is_value_below(above: _Row, row: _Row, *below: _Row) -> bool:
    """Say whether a row of words is data, though a cell of it has a word such as `action`."""
    widths = [sum(map(bool, each.cells)) for each in (above, row)]
    names = _reserved(above) >= _reserved(row) or not any(" " in cell for cell in above.cells)
    alike = widths[0] >= max(2, widths[1]) and len(above.cells) <= len(row.cells)
    return names and alike and not above.marked and not _heads_numbers(row, list(below))


def _gives_units(above: _Row, row: _Row, below: list[_Row]) -> bool:
    """Say whether the row gives units to the names above it, as `s,-,m/s` does."""
    filled = [place for place, cell in enumerate(row.cells) if cell]
    units = [place for place in filled if UNIT.fullmatch(row.cells[place])]
    return (
        len(above.cells) > 1
        and not any(map(NUMBER_LIKE.fullmatch, above.cells + row.cells))
        and all(any(above.cells[place : place + 1]) for place in filled)
        and 2 * len(units) > len(filled)
        and any(_are_numbers(place, below) for place in units if row.cells[place] != "-")
    )


def _heads_numbers(row: _Row, below: list[_Row]) -> bool:
    """Say whether the row has a name, not a mark for a missing value, above a column of numbers."""
    named = (place for place, cell in enumerate(row.cells) if cell.lower() not in NO_NUMBER)
    return any(_are_numbers(place, below) for place in named)


def _are_numbers(place: int, rows: list[_Row]) -> bool:
    cells = [c for row in rows for c in row.cells[place : place + 1] if c.lower() not in NO_NUMBER]
    return bool(cells) and all(map(_is_number, cells))


def _is_number(cell: str) -> bool:
    return bool(NUMBER_LIKE.fullmatch(cell)) or cell.lower() in TRUTHS
