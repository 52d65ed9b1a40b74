"""Give recordings the logs that do not lie beside them under their own name as CSV.

Such a file may as well be notes or metadata, so it is taken only if it shows itself to be a log.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidrep.core.errors import VidrepError
from vidrep.importing.logs.attaching import opened_arrays
from vidrep.importing.logs.clocks import CLOCK
from vidrep.importing.logs.key_events import KEY
from vidrep.importing.logs.owners import Owners
from vidrep.importing.logs.table_files import MAYBE_TABLES, TABLES, read_table
from vidrep.importing.logs.tables import RESERVED, Table
from vidrep.importing.names import is_about_action, label_name, with_usual_names
from vidrep.importing.readers import array_opener
from vidrep.importing.recording import Source, failing
from vidrep.importing.settings import ImportSettings

STEP_WORDS = re.compile(rb"\b(?:action|reward|label|frame\b)", re.IGNORECASE)
LOG_WORDS = re.compile(rb"action|reward|\b(?:acts|key)|\d\.(?:jpe?g|png)", re.IGNORECASE)
IMAGE = re.compile(r".*\.(?:jpe?g|png|bmp|webp|tiff?)", re.IGNORECASE)
NOTES = (".txt", ".log")


def mentions_steps(table: Path) -> bool:
    """Tell `labels.csv`, or `log.csv` with an action column, from a table of other things."""
    return bool(STEP_WORDS.search(_start(table, 4096)))


def _start(path: Path, length: int) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return os.fsencode(path.name) + b" " + file.read(length).replace(b"\0", b"")
    return b""


class Assigner:
    """`given` are the files that the user named, which are logs whatever they look like."""

    def __init__(
        self, sources: Sequence[Source], given: Collection[Path], settings: ImportSettings
    ) -> None:
        self.sources, self._given, self._settings = list(sources), given, settings
        self.reasons: dict[Path, str] = {}
        """Why a file that looks like a log was not taken."""
        self._owners = Owners(sources)
        self._selections = [*settings.actions(), *settings.inputs()]
        self._open = {n for n, each in enumerate(sources) if not each.logs and not each.offer}

    def assign(self, spare: Iterable[Path]) -> None:
        arrays: dict[int | None, list[Path]] = defaultdict(list)
        for path in sorted(spare, key=lambda path: (path not in self._given, path)):
            scope = None if path in self._given else self._owners.scope(path)
            if array_opener(path):
                named = self._owners.by_name(path, scope)
                arrays[self._owners.only(path, scope) if named is None else named].append(path)
            elif path.suffix.lower() in TABLES | MAYBE_TABLES and self._may_be_log(path):
                self._assign_table(path, scope)
        for number, paths in arrays.items():
            if number is not None and number in self._open:
                self._assign_arrays(number, paths)

    def _may_be_log(self, path: Path) -> bool:
        if path in self._given or self._settings.columns or path.suffix.lower() == ".parquet":
            return True
        start = _start(path, 1 << 16).lower()
        words = (re.split(r"[\W_]", each.name)[0].encode() for each in self._selections)
        return bool(LOG_WORDS.search(start)) or any(word in start for word in words)

    def _assign_table(self, path: Path, scope: Path | None) -> None:
        named = self._owners.by_name(path, scope)
        if named is not None and self.sources[named].logs:
            first = self.sources[named].logs[0].name
            self.reasons[path] = f"{path} is a second log beside {first}. Merge them into one."
            return
        if not self._open:
            return
        try:
            table = read_table(path, self._settings)
        except VidrepError as error:
            self.reasons[path] = str(error)
            if named is not None and path.suffix.lower() not in NOTES:
                self._take(named, (path,))
                self.sources[named] = replace(self.sources[named], read=failing(error))
            return
        certain = named is not None and path.suffix.lower() == ".parquet"
        if len(table.lines) < 2 or not (certain or self._is_log(table)):
            return
        if named is not None:
            self._take(named, (path,))
        elif parts := self._owners.by_rows(table, scope):
            for number, part in parts.items():
                self._take(number, (path,), part)
        elif (only := self._owners.only(path, scope)) is not None:
            self._take(only, (path,))
        else:
            self.reasons[path] = (
                f"Nothing shows which recording {path} is for. Give it that recording's name, or a "
                "column with the name for each row."
            )

    def _is_log(self, table: Table) -> bool:
        names = list(table.columns)
        timed = any(CLOCK.fullmatch(name) or name.startswith("frame") for name in names)
        of_images = (
            IMAGE.fullmatch(cells[0]) and len(set(cells)) == len(cells)
            for cells in table.columns.values()
        )
        return (
            bool(self._settings.columns)
            or self._has_steps(names)
            or (timed and any(map(KEY.fullmatch, names)))
            or (len(names) > 1 and any(of_images))
        )

    def _has_steps(self, names: Sequence[str]) -> bool:
        usual = with_usual_names(dict.fromkeys(names))
        return any(
            is_about_action(name) or (name != "frame" and RESERVED.fullmatch(name))
            for name in usual
        ) or any(each.columns(names) for each in self._selections)

    def _assign_arrays(self, number: int, paths: list[Path]) -> None:
        names: list[str] = []
        usable = []
        for path in paths:
            steps = []
            with suppress(VidrepError), opened_arrays([path]) as arrays:  # it is listed as unused
                steps = [key for key, array in arrays.items() if len(array.shape) in (1, 2)]
            names += map(label_name, steps)
            usable += [path] if steps else []
        if self._has_steps(names):
            self._take(number, tuple(usable))

    def _take(self, number: int, logs: tuple[Path, ...], part: Table | None = None) -> None:
        if number in self._open:
            self._open.remove(number)
            self.sources[number] = replace(self.sources[number], logs=logs, log_part=part)
