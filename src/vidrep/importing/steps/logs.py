"""Turn a table into rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidrep.core.errors import require
from vidrep.data.columns import is_text
from vidrep.importing.names import KEY
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.endings import FLAGS, find_endings
from vidrep.importing.steps.frame_numbers import run_on
from vidrep.importing.steps.key_events import as_states
from vidrep.importing.steps.rows import Numbers, Rows, rows_of
from vidrep.importing.tables.cells import Cells
from vidrep.importing.tables.tables import Table, Values


def rows_of_table(table: Table, settings: ImportSettings, action: Sequence[str] = ()) -> Rows:
    origin, length = str(table.path), len(table.lines)
    require(length, f"{origin} has no rows. Fill it in, or remove it.")
    # Keys are called w and 1 alike.
    keys = [
        *filter(KEY.fullmatch, table.columns),
        *(e.pattern for e in settings.actions() if e.key),
    ]
    cells = Cells(table, [*settings.discrete, *keys], settings.actions())
    read = {name: cells.column(name) for name in table.columns}
    numbered = "frame" in read and not _names_files(read["frame"])
    frame = _frame_numbers(table, read.pop("frame")) if numbered else None
    rows = rows_of(origin, length, read, settings, action or table.action_parts)
    if rows.clock and rows.clock.falls:
        turned = rows_of_table(table.part(range(length)[::-1], None), settings, action)
        if rows.clock.dated or turned.events:
            remark = "Its log begins with the newest row, and is read from the end."
            return replace(turned, remarks=(*turned.remarks, remark))
    vector = len(rows.action) == 1 and (table.action_parts or rows.action[0].endswith(("0", "0]")))
    rows = replace(
        rows,
        shape=(1,) if vector else rows.shape,
        frame=frame,
        sets=table.sets,
        table=table,
        remarks=table.remarks,
    )
    if states := as_states(rows, settings):
        return states
    if frame is not None:
        _check_repeats(table, run_on(frame, rows))
    flags = {
        name: values
        for name, values in read.items()
        if name in FLAGS and not is_text(values) and np.isin(values.compressed(), (0, 1)).all()
    }
    return replace(rows, endings=find_endings(origin, flags, length, rows.columns))


def _names_files(values: Values) -> bool:
    names = (re.search(r"\d.*\.[a-z]+$", cell, re.IGNORECASE) for cell in values.compressed())
    return is_text(values) and all(names)


def _frame_numbers(table: Table, values: Values) -> Numbers:
    for line, text, value in zip(table.lines, table.columns["frame"], values.tolist(), strict=True):
        require(
            isinstance(value, int | float) and 0 <= value < 2**53 and value % 1 == 0,
            f"Line {line} of {table.path} has the frame {text!r}. Give a whole number from 0.",
        )
    return np.asarray(values, np.int64)


def _check_repeats(table: Table, frames: Numbers) -> None:
    seen: dict[int, int] = {}
    for row, (line, frame) in enumerate(zip(table.lines, frames.tolist(), strict=True)):
        first = seen.setdefault(frame, row)
        require(
            first == row,
            f"Lines {table.lines[first]} and {line} of {table.path} are both for frame "
            f"{table.columns['frame'][row]}. Give each frame at most one row.",
        )
