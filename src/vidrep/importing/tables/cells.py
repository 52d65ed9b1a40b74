"""Read a table's cells as numbers or names."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from vidrep.core.errors import VidrepError
from vidrep.data.columns import REWARD
from vidrep.importing.names import Selection, is_action, matches
from vidrep.importing.tables.tables import (
    MISSING,
    NO_KEYS,
    NO_NUMBER,
    NUMBER_LIKE,
    TRUTHS,
    Table,
    Values,
)

THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
VECTOR = re.compile(r"[\[(]\s*[-+\d.eE]+(?:[,\s]+[-+\d.eE]+)+\s*[\])]")
NUMBERS = {
    point: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|\d*)(?:[{point}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
LOOKALIKES = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def _is_number(cell: str) -> bool:
    """Dates and versions, such as 04.03.2024 and 1.2.3, are numbers under neither decimal mark."""
    if cell.isdecimal() or not NUMBER_LIKE.fullmatch(cell):
        return cell.isdecimal()
    return any(form.fullmatch(cell.translate(LOOKALIKES)) for form in NUMBERS.values())


class Cells:
    """Reads columns as whole numbers, fractions or names, with one decimal mark for the file."""

    def __init__(self, table: Table, discrete: Sequence[str], action: Sequence[Selection]) -> None:
        self._table, self._discrete = table, discrete
        self._chosen = {name for each in action for name in each.columns(list(table.columns))}

    def column(self, name: str) -> Values:
        texts = self._table.columns[name]
        cells = [TRUTHS.get(text.lower(), text) for text in texts]
        numeric = [name not in self._table.names and _is_number(cell) for cell in cells]
        # Among whole numbers, an action or a key may be `none`. Python's None is a missing value.
        choice = is_action(name) or name in self._chosen
        idle = NO_KEYS in cells and all(map(str.isdecimal, compress(cells, numeric)))
        named = matches(name, self._discrete) or (choice and idle)
        absent = NO_NUMBER if any(numeric) and not (named and idle) else MISSING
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
        if any(numeric) and (name in ("frame", REWARD) or not named):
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
