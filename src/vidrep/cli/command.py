"""What every command has: a `--json` flag, and a result for programs and for people."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Output:
    data: Mapping[str, object]
    """Printed with `--json`."""
    text: str
    """Printed otherwise."""
    status: int = 0


@dataclass(frozen=True, kw_only=True)
class Command:
    json: bool = False
    """Print one JSON object on standard output, and all else on standard error."""

    def __call__(self) -> Output:
        raise NotImplementedError


def table(rows: list[list[Any]]) -> str:
    """Align rows, the first of them the header, in columns. Floats get three decimals."""
    cells = [
        [f"{x:.3f}" if isinstance(x, float) else "" if x is None else str(x) for x in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
