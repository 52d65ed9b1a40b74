"""Give recordings their logs.

A table of the recording's own name is one. Any other file may as well be notes or metadata, so it
is taken only if it shows itself to be a log.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.importing.arrays.lazy import LazyArray
from vidrep.importing.arrays.recordings import rows_of_arrays
from vidrep.importing.discovery.owners import Owners
from vidrep.importing.formats import BY_SUFFIX
from vidrep.importing.names import CLOCK, KEY, is_about_action, label_name, with_usual_names
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Source, failing
from vidrep.importing.steps.logs import rows_of_table
from vidrep.importing.steps.rows import Rows
from vidrep.importing.tables.table_files import TABLES, is_table, read_table
from vidrep.importing.tables.tables import RESERVED, Table

STEP_WORDS = re.compile(rb"\b(?:action|reward|label|frame\b)", re.IGNORECASE)
LOG_WORDS = re.compile(rb"action|reward|\b(?:acts|key)|\d\.(?:jpe?g|png)", re.IGNORECASE)
IMAGE = re.compile(r".*\.(?:jpe?g|png|bmp|webp|tiff?)", re.IGNORECASE)
NOTES = (".txt", ".log")


def read_log(source: Source) -> Rows:
    path, settings = source.logs[0], source.settings
    if is_table(path):
        return rows_of_table(source.log_part or read_table(path, settings), settings)
    with _opened_arrays(source.logs) as arrays:
        lengths = {key: array.shape[0] for key, array in arrays.items() if array.shape}
        actions = [length for key, length in lengths.items() if is_about_action(key)]
        rows = max(actions or lengths.values())
        rows += rows + 1 in lengths.values()  # the last frame has a state, and no action
        return rows_of_arrays(str(path), arrays, (rows,), settings)


@contextmanager
def _opened_arrays(paths: Sequence[Path]) -> Iterator[dict[str, LazyArray]]:
    with ExitStack() as stack:
        arrays: dict[str, LazyArray] = {}
        for path in paths:
            opener = BY_SUFFIX[path.suffix.lower()].arrays
            assert opener
            own = stack.enter_context(opener(path))
            require(
                arrays.keys().isdisjoint(own),
                f"{path} has the same arrays as {paths[0].name}. Leave one of them out.",
            )
            arrays |= own
        yield arrays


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
        self._open = {n for n, x in enumerate(sources) if x.size and not (x.tags or x.logs)}

    def assign(self, spare: set[Path]) -> None:
        self._assign_plain_tables(spare)
        self._open -= {number for number in self._open if self.sources[number].cameras}
        spare = spare - {log for source in self.sources for log in source.logs}
        arrays: dict[int | None, list[Path]] = defaultdict(list)
        for path in sorted(spare, key=lambda path: (path not in self._given, path)):
            scope = None if path in self._given else self._owners.scope(path)
            if (reader := BY_SUFFIX.get(path.suffix.lower())) and reader.arrays:
                named = self._owners.by_name(path, scope)
                arrays[self._owners.only(path, scope) if named is None else named].append(path)
            elif is_table(path) and self._may_be_log(path):
                self.assign_table(path, scope)
        for number, paths in arrays.items():
            if number is not None and number in self._open:
                self._assign_arrays(number, paths)

    def _assign_plain_tables(self, spare: set[Path]) -> None:
        """Take a recording's namesake, or else `labels.csv` in the nearest folder of its own."""
        tables_in, around = cache(_tables_in), defaultdict(list)
        for path in (each for each in spare if each.suffix.lower() in TABLES):
            only = (
                self._owners.only(path, path.parent)
                if self._owners.scope(path) == path.parent
                else None
            )
            named = path.stem.casefold() == path.parent.name.casefold()
            if only is not None and (named or STEP_WORDS.search(_start(path, 4096))):
                around[only].append(path)
        for number in sorted(self._open):
            source = self.sources[number]
            named_so = {x for p in source.places for x in tables_in(p.parent)[p.name.casefold()]}
            nearest = max((each.parent for each in around[number]), default=None)
            found = sorted(named_so or (x for x in around[number] if x.parent == nearest))
            listed = ", ".join(each.name for each in found)
            clash = f"{source.name} has several side files: {listed}. Merge them into one."
            if found:
                self._take(number, found, error=VidrepError(clash) if found[1:] else None)

    def _may_be_log(self, path: Path) -> bool:
        if path in self._given or self._settings.columns or path.suffix.lower() == ".parquet":
            return True
        start = _start(path, 1 << 16).lower()
        words = (re.split(r"[\W_]", each.name)[0].encode() for each in self._selections)
        return bool(LOG_WORDS.search(start)) or any(word in start for word in words)

    def assign_table(self, path: Path, scope: Path | None, by_place: bool = True) -> None:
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
                self._take(named, [path], error=error)
            return
        certain = named is not None and path.suffix.lower() == ".parquet"
        if len(table.lines) < 2 or not (certain or not by_place or self._is_log(table)):
            return
        if named is not None:
            self._take(named, [path])
        elif parts := self._owners.by_rows(table, scope):
            for number, part in parts.items():
                self._take(number, [path], part)
        elif by_place and (only := self._owners.only(path, scope)) is not None:
            self._take(only, [path])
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
        steps: dict[Path, list[str]] = {}
        for path in paths:
            with suppress(VidrepError), _opened_arrays([path]) as arrays:  # it is listed as unused
                steps[path] = [label_name(k) for k, x in arrays.items() if len(x.shape) in (1, 2)]
        if self._has_steps([name for names in steps.values() for name in names]):
            self._take(number, filter(steps.get, steps))

    def _take(
        self,
        number: int,
        logs: Iterable[Path],
        part: Table | None = None,
        error: VidrepError | None = None,
    ) -> None:
        if number in self._open:
            self._open.remove(number)
            source = replace(self.sources[number], logs=tuple(logs), log_part=part)
            self.sources[number] = replace(source, read=failing(error)) if error else source


def _tables_in(folder: Path) -> dict[str, list[Path]]:
    """Return a folder's tables by their names without suffix or case."""
    found = defaultdict(list)
    with suppress(OSError):
        for path in folder.iterdir():
            if path.suffix.lower() in TABLES and not path.name.startswith((".", "~$")):
                found[path.stem.casefold()].append(path)
    return found


def _start(path: Path, length: int) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return os.fsencode(path.name) + b" " + file.read(length).replace(b"\0", b"")
    return b""
