"""Find which recordings a log is about, from its name, its place, or the names in its rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from vidrep.core.progress import say
from vidrep.importing.names import is_about_action
from vidrep.importing.source import Source
from vidrep.importing.tables.tables import NUMBER_LIKE, Table

_WORD = (
    r"(?:act(?:ion)?|log|step|control|input|key|event|label|data|reward|state|joint|qpos"
    r"|telemetry|time(?:stamp)?|done)s?"
)
LOG_WORD = re.compile(rf"(?:^|[-_. ]){_WORD}$|^{_WORD}[-_. ]")
LAST_WORD = re.compile(r"[-_. ][^\W\d_]+$")
NUMBERING = re.compile(
    r"(?:episode|ep|video|clip|recording|run|take|file|demo|traj|trajectory|session)"
    r"(?:_?(?:index|idx|id|number|name))?"
)
PATH_PARTS = 3  # as many of a path's last parts as tell recordings apart


class Owners:
    """Sources are known by their places in the list that is given."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._below: dict[Path, list[int]] = defaultdict(list)
        for number, source in enumerate(sources):
            for folder in source.files[0].parents:
                self._below[folder].append(number)
        self._names, self._paths = cache(self._index_names), cache(self._index_paths)

    def scope(self, log: Path) -> Path | None:
        """Return the nearest folder around a log that holds recordings. None means all of them."""
        return next((folder for folder in log.parents if folder in self._below), None)

    def _within(self, scope: Path | None) -> Sequence[int]:
        return self._below[scope] if scope else range(len(self._sources))

    def by_name(self, log: Path, scope: Path | None) -> int | None:
        """Find `clip.mp4`, or `clip_camera.mp4`, for `clip.json` or `clip_actions.json`."""
        whole, shortened = self._names(scope)
        stem = log.stem.casefold()
        base = LOG_WORD.sub("", stem)
        found = whole.get(stem) or whole.get(base) or shortened.get(base, set())
        return next(iter(found)) if len(found) == 1 else None

    def only(self, log: Path, scope: Path | None) -> int | None:
        """Find the one recording that lies around a log."""
        near = scope in (None, log.parent) or not LOG_WORD.sub("", log.stem.casefold())
        return self._within(scope)[0] if near and len(self._within(scope)) == 1 else None

    def by_rows(self, table: Table, scope: Path | None) -> dict[int, Table]:
        """Divide a table by the column that names recordings or their images, if it has one."""
        found = {
            name: self._of_cells(table, name, scope)
            for name in table.columns
            if not is_about_action(name)
        }
        best = max(found, key=lambda name: len(set(found[name].values())), default=None)
        if best is None or not found[best]:
            return {}
        rows: dict[int | None, list[int]] = defaultdict(list)
        for row, cell in enumerate(table.columns[best]):
            rows[found[best].get(cell)].append(row)
        spare = rows.pop(None, [])
        if max(map(len, rows.values())) < 2:
            return {}  # a list of recordings, not of their steps
        if spare:
            example = table.columns[best][spare[0]]
            say(
                f"{len(spare):,} rows of {table.path} are for no recording here, such as {example}."
            )
        without = best if len(found[best]) == len(rows) else None
        return {
            number: table.part(own, without) for number, own in rows.items() if number is not None
        }

    def _of_cells(self, table: Table, column: str, scope: Path | None) -> dict[str, int]:
        cells = dict.fromkeys(filter(None, table.columns[column]))
        if all(map(NUMBER_LIKE.fullmatch, cells)):
            numbered = NUMBERING.fullmatch(column) and all(map(str.isdecimal, cells))
            return self._of_numbers(table, list(cells), scope) if numbered else {}
        paths, found = self._paths(scope), {}
        for cell in cells:
            parts = tuple(re.split(r"[\\/]+", cell.casefold().rstrip("\\/")))
            tails = (parts[-length:] for length in range(PATH_PARTS, 0, -1))
            owner = next((paths[tail] for tail in tails if tail in paths), None)
            if owner is not None:
                found[cell] = owner
        return found

    def _of_numbers(self, table: Table, cells: list[str], scope: Path | None) -> dict[str, int]:
        """Go by the number in which the recordings' names differ, or else by their order."""
        within = self._within(scope)
        if len(within) == 1:
            return {}  # the numbers divide the one recording
        paths = (self._sources[each].files[0].with_suffix("") for each in within)
        numbers = [list(map(int, re.findall(r"\d+", str(path))))[::-1] for path in paths]
        telling = (own for own in zip(*numbers, strict=False) if len(set(own)) == len(within))
        named = dict(zip(next(telling, ()), within, strict=False))
        found = {cell: named[int(cell)] for cell in cells if int(cell) in named}
        if len(found) < len(cells) == len(within):
            say(f"The episodes of {table.path} are taken to be the recordings, in their order.")
            return dict(zip(sorted(cells, key=int), within, strict=True))
        return found

    def _index_names(self, scope: Path | None) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
        whole, shortened = defaultdict(set), defaultdict(set)
        for number in self._within(scope):
            for name in _short_names(self._sources[number]):
                whole[name].add(number)
                shortened[LAST_WORD.sub("", name)].add(number)
        return dict(whole), dict(shortened)

    def _index_paths(self, scope: Path | None) -> dict[tuple[str, ...], int | None]:
        """Map the ends of paths to their source, or to None if several have them."""
        index: dict[tuple[str, ...], int | None] = {}
        for number in self._within(scope):
            source = self._sources[number]
            folder = source.files[0].parent
            places = [*source.files, *(file.with_suffix("") for file in source.files)]
            for place in [*places, folder, *map(Path, _short_names(source))]:
                parts = tuple(str(part).casefold() for part in place.parts[-PATH_PARTS:])
                for start in range(len(parts)):
                    if index.setdefault(parts[start:], number) != number:
                        index[parts[start:]] = None
        return index


def _short_names(source: Source) -> set[str]:
    """What a log may call it."""
    name = Path(source.name)
    return {
        each.casefold() for each in (name.name, name.stem, *(x.name for x in source.places[:1]))
    }
