"""A study as one CSV file, with a row a cell. Every table and plot can be made again from it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.core.text import read_text
from vidrep.importing.tables.csv_tables import read_delimited
from vidrep.report.atari import CATEGORIES
from vidrep.report.results import METRICS, Cell, Results
from vidrep.report.tables import not_a_formula

VERSION = 1
FIRST = ("source", "noise", "method", "vq", "labelled", "seed")
LAST = ("stages", "missing", "noise_specs", "published", "study", "budget", "version")
# Each figure's stage, and its place in that stage's result.
FIGURES = {
    **{each.name: (each.kind, *each.path) for each in METRICS},
    **{
        f"{name}_{score}": ("probe", "categories", name, score)
        for score in ("f1", "accuracy")
        for name in CATEGORIES
    },
    "labelled_episodes": ("imitate", "labelled_episodes"),
    "pretrain_steps": ("pretrain", "steps"),
    "rl_steps": ("rl", "steps"),
}
STAGES = {kind for kind, *_ in FIGURES.values()}
CURVES = ("success", "return")
ON_CURVE = re.compile(rf"({'|'.join(CURVES)})_at_(\d+)")


def to_table(results: Results) -> str:
    rows = [_row(results, cell) for cell in results.cells]
    used = {name for row in rows for name in row}
    points = sorted((found[1], int(found[2])) for found in map(ON_CURVE.fullmatch, used) if found)
    figures = [name for name in FIGURES if name in used]
    text = io.StringIO()
    header = [*FIRST, *figures, *LAST, *(f"{name}_at_{step}" for name, step in points)]
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _row(results: Results, cell: Cell) -> dict[str, object]:
    stages = [kind for kind in cell.results if kind in STAGES]
    names = {
        "source": cell.source,
        "noise": cell.noise,
        "method": cell.method,
        "vq": str(cell.vq).lower(),
        "stages": " ".join(stages),
        "missing": " ".join(kind for kind in stages if results.result(cell, kind) is None),
        "noise_specs": " + ".join(cell.noise_specs),
        "published": cell.published or "",
        "study": results.name,
        "budget": results.budget,
    }
    return {
        **{column: not_a_formula(name) for column, name in names.items()},
        **{"labelled": cell.labelled, "seed": cell.seed, "version": VERSION},
        **{n: x if isinstance(x, int) else f"{x:.6g}" for n, x in _figures(results, cell)},
    }


def _figures(results: Results, cell: Cell) -> Iterator[tuple[str, float]]:
    for name, (kind, *path) in FIGURES.items():
        value: Any = results.result(cell, kind)
        for key in path:
            value = (value or {}).get(key)
        if value is not None:
            yield name, value
    for point in (results.result(cell, "rl") or {}).get("curve", ()):
        for name in CURVES:
            if point.get(name) is not None:
                yield f"{name}_at_{point['step']}", point[name]


def read_study_table(path: Path) -> Results:
    table = read_delimited(path, read_text(path)[0], (), spaces=False)
    require(
        table.lines and {*FIRST, *LAST} <= table.columns.keys(),
        f"{path} is not a study's whole table. Make one with `vidrep report STUDY --out NAME.csv`.",
    )
    for line, version in zip(table.lines, table.columns["version"], strict=True):
        require(
            re.fullmatch(rf"{VERSION}([.,]0*)?", version),
            f"Line {line} of {path} has the version {version!r}, and this vidrep reads {VERSION}. "
            "Remove the line if it is not one of the study's, or else upgrade vidrep.",
        )
    for name in table.columns.keys() - {*FIRST, *LAST, *FIGURES}:
        if not ON_CURVE.fullmatch(name):
            raise unknown_name(f"column of {path}", name, FIGURES)
    cells, studies = [], set()
    found: dict[str, Any] = {}
    for place, line in enumerate(table.lines):
        row = {name: _unguarded(column[place]) for name, column in table.columns.items()}
        try:
            cells.append(cell := _cell(row, line))
            outcomes = _outcomes(row, decimal_comma=table.delimiter != ",")
        except ValueError as error:
            raise VidrepError(f"In line {line} of {path}, {error}. Correct that cell.") from None
        done = cell.results.keys() - set(row["missing"].split())
        found |= {cell.results[kind]: outcomes[kind] for kind in done}
        studies.add((row["study"], row["budget"]))
    require(
        len(studies) == 1,
        f"{path} mixes studies or budgets: {sorted(studies)}. Give each a file of its own.",
    )
    require(
        len({cell.title() for cell in cells}) == len(cells),
        f"{path} has two rows for one cell and seed. Remove one.",
    )
    [(name, budget)] = studies
    return Results(name, budget, cells, found)


def _unguarded(text: str) -> str:
    return text[1:] if not_a_formula(text[1:]) == text != text[1:] else text


def _cell(row: Mapping[str, str], line: int) -> Cell:
    stages, vq = row["stages"].split(), row["vq"].lower()
    if vq not in ("true", "false"):
        raise ValueError(f"vq is {row['vq']!r}, and must be true or false")
    if unknown := set(stages) - STAGES:
        raise ValueError(f"{min(unknown)!r} is not a kind of stage")
    return Cell(
        row["source"],
        row["noise"],
        row["method"],
        vq == "true",
        int(_number("seed", row["seed"])),
        tuple(filter(None, row["noise_specs"].split(" + "))),
        {kind: f"{kind}-{line}" for kind in stages},
        row["published"] or None,
        int(_number("labelled", row["labelled"])) if row["labelled"] else None,
    )


def _outcomes(row: Mapping[str, str], decimal_comma: bool) -> dict[str, dict[str, Any]]:
    """Put a row's figures back where the stages' results have them."""
    outcomes: dict[str, dict[str, Any]] = {kind: {} for kind in STAGES}
    points = []
    for name, text in row.items():
        if text and name not in (*FIRST, *LAST):
            value = _number(name, text.replace(",", ".") if decimal_comma else text)
            if found := ON_CURVE.fullmatch(name):
                points.append({"step": int(found[2]), found[1]: value})
                continue
            *parents, last = FIGURES[name]
            place: dict[str, Any] = outcomes
            for key in parents:
                place = place.setdefault(key, {})
            place[last] = value
    outcomes["rl"]["curve"] = points
    return outcomes


def _number(name: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} is {text!r}, which is not a number")
    return int(value) if value.is_integer() else value
