"""A table as columns of text, and how its cells are told apart."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require

Values = np.ma.MaskedArray[Any, Any]

RESERVED = re.compile(r"frame|rewards?|actions?(?:[_.\[]?(\d+)\]?)?")
NUMBER_LIKE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,' \u00a0\u202f\u2019]*(?:[eE][-+]?\d+)?")
UNIT = re.compile(
    r"[\[(](?:1/)?[^\d,.+][^,\d]{0,15}\d?[\])]|1/s|%|-"
    r"|(?:[kcmuµn]?[msgnv]|sec|seconds|min|h|deg|degrees|°c?|rad|radians|px|pixels|hz|rpm|mph)"
    r"(?:/[a-z]{1,3}(?:\^?2|²)?)?",
    re.IGNORECASE,
)
TRUTHS = {"false": "0", "true": "1"}
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
NO_NUMBER = MISSING | {"none", "inf", "-inf", "infinity", "-infinity"}  # but maybe names
NO_KEYS = "none"
CELLS_A_CHARACTER = 16  # a file that leaves out more than this would not fit in memory as a table


class Table(NamedTuple):
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    """The line of the file on which each row stands."""
    gaps: tuple[int, ...] = ()
    """Lines between rows that were left out as empty, but could be rows without values."""
    delimiter: str = ""
    doubtful_header: int | None = None
    """The header's line, if nothing but the number of rows tells it from a row of names."""
    names: frozenset[str] = frozenset()
    """The columns that are text even where they look like numbers."""
    sets: frozenset[str] = frozenset()
    """Those of them that were lists of held keys."""
    action_parts: tuple[str, ...] = ()
    """The columns that the file itself puts inside its action."""
    remarks: tuple[str, ...] = ()
    guessed_encoding: str | None = None

    def part(self, rows: Sequence[int], without: str | None) -> "Table":
        columns = {n: [c[row] for row in rows] for n, c in self.columns.items() if n != without}
        return self._replace(columns=columns, lines=[self.lines[row] for row in rows], gaps=())


def held_keys(keys: object) -> str:
    """Spell a set of keys as one name."""
    listed = keys if isinstance(keys, list) else [keys]
    return "+".join(sorted({str(key).strip() or repr(key) for key in listed})) or NO_KEYS


def check_names(path: Path, line: int, names: list[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise VidrepError(f"Line {line} of {path} names the column {name} twice. Rename one.")
        seen.add(name)


def check_size(path: Path, rows: int, columns: int, characters: int) -> None:
    require(
        rows * columns <= max(CELLS_A_CHARACTER * characters, 10**6),
        f"{path} has {rows:,} rows and {columns:,} columns, nearly all of them empty. Give every "
        "row the same columns.",
    )
