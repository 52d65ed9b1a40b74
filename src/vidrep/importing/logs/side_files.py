"""Turn a recording's table into its actions, rewards and labels, still row by row."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require, some_names
from vidrep.data.columns import ACTION, LABEL, REWARD, is_text
from vidrep.importing.endings import EPISODE_NUMBERS, FLAGS, find_endings, lasts_by_number
from vidrep.importing.logs.actions import action_parts, as_vector
from vidrep.importing.logs.cells import Cells
from vidrep.importing.logs.clocks import find_clock
from vidrep.importing.logs.frame_numbers import INDEX, run_on
from vidrep.importing.logs.key_events import KEY, KeyEvents, find_key_events
from vidrep.importing.logs.steps import Steps
from vidrep.importing.logs.tables import RESERVED, Table, Values
from vidrep.importing.names import with_usual_names
from vidrep.importing.settings import ImportSettings


class Log(NamedTuple):
    steps: Steps
    """In the order of the rows, to which its endings refer too."""
    rows: int
    frame: NDArray[np.int64] | None = None
    """The column `frame`, which must fit. Other indices and clocks are labels, used if they do."""
    events: KeyEvents | None = None


def log_of_table(table: Table, settings: ImportSettings) -> Log:
    path = table.path
    require(table.lines, f"{path} has no rows. Fill it in, or remove it.")
    # Keys are called w and 1 alike.
    keys = [
        *filter(KEY.fullmatch, table.columns),
        *(e.pattern for e in settings.actions() if e.key),
    ]
    cells = Cells(table, [*settings.discrete, *keys])
    read = with_usual_names({name: cells.column(name) for name in table.columns})
    named_images = "frame" in read and is_text(read["frame"]) and _names_files(read["frame"])
    numbered = "frame" in read and not named_images
    frame = _frame_numbers(table, read.pop("frame")) if numbered else None
    parts = []
    if not settings.action:
        texts = {name: is_text(values) for name, values in read.items()}
        parts = list(table.action_parts) or action_parts(path, texts)
    columns = {}
    if parts:
        vector = [read.pop(name) for name in parts]
        lone = len(parts) == 1 and not table.action_parts and not RESERVED.fullmatch(parts[0])
        columns[ACTION] = vector[0] if lone else as_vector(path, vector)
    for name, values in read.items():
        if values.count():
            reserved = name.removesuffix("s") in ([REWARD] if settings.action else [ACTION, REWARD])
            column = name.removesuffix("s") if reserved else LABEL + name
            require(column not in columns, f"{path} has two {column} columns. Rename one.")
            columns[column] = values
    forms, remarks = {}, list(table.remarks)
    if named := [name for name in parts if not RESERVED.fullmatch(name)]:
        forms["the action"] = f"({', '.join(named)})"
        remarks.append(f"The action is made of {some_names(named)}.")
    if encoding := table.guessed_encoding:
        forms["the guess at the tables' --encoding"] = encoding
        remarks.append(f"Its table was read as {encoding}. If names look wrong, pass --encoding.")
    steps = Steps(
        str(path),
        columns,
        gaps=table.gaps,
        doubtful_header=table.doubtful_header,
        forms=forms,
        names={ACTION: parts} if parts else {},
        remarks=tuple(remarks),
    )
    rows = len(table.lines)
    if log := _log_of_events(steps, rows, frame):
        return log
    if frame is not None:
        _check_repeats(table, run_on(frame, steps))
    return Log(replace(steps, endings=_endings(steps, rows)), rows, frame)


def _log_of_events(steps: Steps, rows: int, frame: NDArray[np.int64] | None) -> Log | None:
    for name, values in steps.columns.items():
        if frame is None and INDEX.fullmatch(name.removeprefix(LABEL)) and not is_text(values):
            frame = np.asarray(values, np.int64)
    events = find_key_events(steps.columns)
    timed = events and (frame is not None or find_clock(steps.columns))
    return Log(steps, rows, frame, events) if timed else None


def _endings(steps: Steps, rows: int) -> dict[int, int]:
    labels = {name.removeprefix(LABEL): values for name, values in steps.columns.items()}
    flags = {
        FLAGS[name]: values
        for name, values in labels.items()
        if name in FLAGS and not is_text(values) and np.isin(values.compressed(), (0, 1)).all()
    }
    divisions = (lasts_by_number(labels[name], rows) for name in EPISODE_NUMBERS if name in labels)
    lasts = next((each for each in divisions if len(each) > 1), None)
    return find_endings(steps.origin, flags, rows, lasts)


def _names_files(values: Values) -> bool:
    return all(re.search(r"\d.*\.[a-z]+$", cell, re.IGNORECASE) for cell in values.compressed())


def _frame_numbers(table: Table, values: Values) -> NDArray[np.int64]:
    for line, text, value in zip(table.lines, table.columns["frame"], values.tolist(), strict=True):
        require(
            isinstance(value, int | float) and 0 <= value < 2**53 and value % 1 == 0,
            f"Line {line} of {table.path} has the frame {text!r}. Give a whole number from 0.",
        )
    return np.asarray(values, np.int64)


def _check_repeats(table: Table, frames: NDArray[np.int64]) -> None:
    seen: dict[int, int] = {}
    for row, (line, frame) in enumerate(zip(table.lines, frames.tolist(), strict=True)):
        first = seen.setdefault(frame, row)
        require(
            first == row,
            f"Lines {table.lines[first]} and {line} of {table.path} are both for frame "
            f"{table.columns['frame'][row]}. Give each frame at most one row.",
        )
