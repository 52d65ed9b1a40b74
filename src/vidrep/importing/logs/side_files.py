"""Turn the table beside a recording into its actions, rewards and labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.core.text import read_text
from vidrep.data.columns import ACTION, LABEL, REWARD, is_text
from vidrep.importing.logs.csv_tables import read_delimited
from vidrep.importing.logs.json_tables import read_json_lines
from vidrep.importing.logs.steps import Steps, Values
from vidrep.importing.logs.tables import MISSING, NO_NUMBER, NUMBER_LIKE, RESERVED, TRUTHS, Table
from vidrep.importing.names import matches
from vidrep.importing.settings import ImportSettings

JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = frozenset({".csv", ".tsv", *JSON_SUFFIXES})
THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
VECTOR = re.compile(r"[\[(]\s*[-+\d.eE]+(?:[,\s]+[-+\d.eE]+)+\s*[\])]")
NUMBERS = {
    point: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|\d*)(?:[{point}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
LOOKALIKES = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def read_steps(path: Path | None, settings: ImportSettings) -> Steps:
    """Read a side file, if there is one."""
    if path is None:
        return Steps()
    text, encoding = read_text(path, settings.encoding)
    is_json = path.suffix.lower() in JSON_SUFFIXES
    table = (
        read_json_lines(path, text, settings.discrete) if is_json else read_delimited(path, text)
    )
    require(table.lines, f"{path} has no rows. Fill it in, or remove it.")
    cells = _Cells(table, settings.discrete)
    read = {name: cells.column(name) for name in table.columns}
    frames = _frame_numbers(table, read.pop("frame")) if "frame" in read else None
    parts = list(table.action_parts) or _action_parts(path, read)
    columns = {ACTION: _vector(path, [read.pop(name) for name in parts])} if parts else {}
    for name, values in read.items():
        if values.count():
            column = name.removesuffix("s") if RESERVED.fullmatch(name) else LABEL + name
            require(column not in columns, f"{path} has two {column} columns. Rename one.")
            columns[column] = values
    forms, remarks = {}, list(table.remarks)
    if named := [name for name in parts if not RESERVED.fullmatch(name)]:
        forms["the action"] = f"({', '.join(named)})"
        remarks.append(f"The action is made of {some_names(named)}.")
    if not settings.encoding and not encoding.startswith(("utf", "ascii")):
        forms["the guess at the tables' --encoding"] = encoding
        remarks.append(f"Its table was read as {encoding}. If names look wrong, pass --encoding.")
    steps = Steps(
        str(path),
        columns,
        gaps=table.gaps,
        doubtful_header=table.doubtful_header,
        forms=forms,
        remarks=tuple(remarks),
    )
    if frames is None:
        return steps
    order = np.argsort(frames)
    return replace(steps, columns={n: x[order] for n, x in columns.items()}, frames=frames[order])


def _action_parts(path: Path, names: dict[str, Values]) -> list[str]:
    """Return the columns that make up the action: numbered ones in order, or else `action_*`."""
    found = {name: RESERVED.fullmatch(name) for name in names}
    numbered = {int(match[1]): name for name, match in found.items() if match and match[1]}
    whole = ACTION in names or f"{ACTION}s" in names
    if not numbered:
        named = [name for name in names if re.match(r"actions?[_.]", name)]
        # One alone, such as action_time, or an id beside a name, is about the action and no part.
        alike = len(named) > 1 and len({is_text(names[name]) for name in named}) == 1
        return named if alike and not whole else []
    numbers = sorted(numbered)
    require(
        not whole, f"{path} has both action and action_{numbers[0]}. Keep one of the two forms."
    )
    require(
        numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1,
        f"{path} has the action columns {numbers}. Number them from 0, without gaps.",
    )
    return [numbered[number] for number in numbers]


def _vector(path: Path, parts: list[Values]) -> Values:
    require(
        len(set(map(is_text, parts))) == 1,
        f"{path} has names in some action columns and numbers in others. Use one or the other.",
    )
    return np.ma.stack(parts, axis=1)


def _frame_numbers(table: Table, values: Values) -> NDArray[np.int64]:
    seen: dict[float, int] = {}
    for line, text, value in zip(table.lines, table.columns["frame"], values.tolist(), strict=True):
        require(
            isinstance(value, int | float) and 0 <= value < 2**53 and value % 1 == 0,
            f"Line {line} of {table.path} has the frame {text!r}. Give a whole number from 0.",
        )
        require(
            seen.setdefault(value, line) == line,
            f"Lines {seen[value]} and {line} of {table.path} are both for frame {text}. "
            "Give each frame at most one row.",
        )
    return np.asarray(values, np.int64)


def _is_number(cell: str) -> bool:
    """Dates and versions, such as 04.03.2024 and 1.2.3, are numbers under neither decimal mark."""
    if cell.isdecimal() or not NUMBER_LIKE.fullmatch(cell):
        return cell.isdecimal()
    return any(form.fullmatch(cell.translate(LOOKALIKES)) for form in NUMBERS.values())


class _Cells:
    """Reads columns as whole numbers, fractions or names, with one decimal mark for the file."""

    def __init__(self, table: Table, discrete: Sequence[str]) -> None:
        self._table, self._discrete = table, discrete

    def column(self, name: str) -> Values:
        texts = self._table.columns[name]
        cells = [TRUTHS.get(text.lower(), text) for text in texts]
        numeric = [name not in self._table.names and _is_number(cell) for cell in cells]
        absent = NO_NUMBER if any(numeric) else MISSING
        missing = [cell.lower() in absent for cell in cells]
        words = [row for row in range(len(cells)) if not numeric[row] and not missing[row]]
        if not words:
            numbers = np.array(
                [0.0 if missing[row] else self._number(name, row, c) for row, c in enumerate(cells)]
            )
            # By value, not by spelling: spreadsheets save 1.0 as 1, and pandas saves 1 as 1.0.
            whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
            return np.ma.array(numbers.astype(np.int64) if whole else numbers, mask=missing)
        if VECTOR.fullmatch(texts[words[0]]):
            raise self._error(name, words[0], f"Give each number a column: {name}_0, {name}_1, ...")
        if any(numeric) and (name in ("frame", REWARD) or not matches(name, self._discrete)):
            way_out = "" if name in ("frame", REWARD) else f", or pass --discrete {name}"
            raise self._error(name, words[0], f"Other rows have numbers. Correct it{way_out}.")
        # As objects, because an array of strings gives every cell the room of the longest.
        return np.ma.array(texts, object, mask=[text.lower() in MISSING for text in texts])

    def _number(self, name: str, row: int, cell: str) -> float:
        if cell.isdecimal():
            return float(cell)
        cell, point = cell.translate(LOOKALIKES), self._point
        unusual = "," in cell or self._table.delimiter == ";"
        if point is None and unusual and THOUSANDS_OR_DECIMAL.fullmatch(cell):
            advice = (
                "That is ambiguous: the mark may set off decimals or thousands. Leave out "
                "thousands marks, or add a fourth decimal."
            )
            raise self._error(name, row, advice)
        point = point or "."
        if not NUMBERS[point].fullmatch(cell):
            advice = (
                f"That is no number, given that the file's decimal mark is {point!r}. Correct it."
            )
            raise self._error(name, row, advice)
        return float(re.sub(rf"[^-+\deE{point}]", "", cell).replace(",", "."))

    @cached_property
    def _point(self) -> str | None:
        """The decimal mark of the first number that can be read in one way only."""
        for cells in self._table.columns.values():
            for cell in cells:
                if not cell.isdecimal() and NUMBER_LIKE.fullmatch(cell):
                    cell = cell.translate(LOOKALIKES)
                    fitting = [point for point, form in NUMBERS.items() if form.fullmatch(cell)]
                    if len(fitting) == 1:
                        return fitting[0]
        return None

    def _error(self, name: str, row: int, advice: str) -> VidrepError:
        table = self._table
        return VidrepError(
            f"Line {table.lines[row]} of {table.path} has {table.columns[name][row]!r} in {name}. "
            + advice
        )
