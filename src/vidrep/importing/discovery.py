"""Find the sources under the paths that a user gives, and the side file of each."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.progress import say
from vidrep.importing.cameras import join_cameras
from vidrep.importing.logs import side_files
from vidrep.importing.logs.side_files import read_steps
from vidrep.importing.readers import images, readers, videos
from vidrep.importing.recording import Reading, Recording, Recordings, Source, bad_source, size_of
from vidrep.importing.settings import ImportSettings

Folders = tuple[Path, ...]

TABLE_LIKE = side_files.SUFFIXES | {".json", ".xlsx"}  # the user is told if these go unused
BY_SUFFIX = {suffix: reader for reader in readers() for suffix in reader.suffixes}
WHOLE = BY_SUFFIX.keys() - images.SUFFIXES  # files that are recordings by themselves
LITTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "__pycache__")
# Recordings that cannot be read must not be passed over as if they were notes.
UNSUPPORTED = frozenset(
    {".heic", ".avif", ".exr", ".dng", ".tga", ".wmv", ".mxf", ".y4m", ".h264", ".h265"}
)
STEP_WORDS = re.compile(rb"\b(?:action|reward|label|frame\b)", re.IGNORECASE)


def find_sources(paths: Sequence[Path], settings: ImportSettings) -> list[Source]:
    """Return the sources in the order of `paths`, and within a folder in natural order."""
    finder, sources = _Finder(settings), []
    for (parent, are_images), group in groupby(paths, lambda p: (p.parent, _is_image(p))):
        given = list(group)
        for path in given:
            require(path.exists(), f"There is no file or folder {path}. Check the path.")
            require(
                path.is_dir() or path.is_file(), f"{path} is not a regular file. Save it as one."
            )
        if are_images:  # as a shell expands frames/*.png
            sources += finder.images(parent, given, (parent,))
            continue
        for path in given:
            found = list(finder.folder(path)) if path.is_dir() else finder.file(path)
            require(
                found or _suffix(path) in side_files.SUFFIXES,
                f"{path} holds no videos, images, .npy or .npz files, or Minari datasets. "
                "Check the path.",
            )
            sources += found
    require(sources, f"{paths[0]} is a table. Give the recording that it lies beside.")
    seen: set[str] = set()
    for source in sources:
        require(source.name not in seen, f"{source.name} is given twice. Give it once.")
        seen.add(source.name)
    if settings.camera:
        sources = join_cameras(sources, settings, finder.table_of_episode)
    if unused := sorted(finder.met - {file for source in sources for file in source.files}):
        more = f" and {len(unused) - 3:,} more" if len(unused) > 3 else ""
        listing = ", ".join(map(str, unused[:3]))
        say(f"Not used, as no frame or side file of any recording: {listing}{more}.")
    return sources


def _suffix(path: Path) -> str:
    return path.suffix.lower()


def _is_image(path: Path) -> bool:
    return _suffix(path) in images.SUFFIXES and not path.is_dir()


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Order clip2 before clip10, whatever the letter case."""
    parts = re.split(r"(\d+)", (path.stem if _suffix(path) in WHOLE else path.name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


class _Finder:
    def __init__(self, settings: ImportSettings) -> None:
        self._settings = settings
        self._tables: dict[Path, dict[str, list[Path]]] = {}
        self.met: set[Path] = set()
        """The images and tables that a user would expect to be used."""

    def folder(self, folder: Path, homes: Folders = (), above: Folders = ()) -> Iterator[Source]:
        """`homes`, here and below, are the enclosing folders that hold no other recording."""
        if folder.resolve() in above or folders.kind_of(folder):
            return  # a link back up, or vidrep's own output
        for reader in readers():
            if reader.claims(folder):
                yield from reader.sources(folder, None, self._settings)
                return
        try:
            with os.scandir(folder) as listing:
                entries = {
                    folder / entry.name: entry.is_dir()
                    for entry in listing
                    if not entry.name.startswith((".", "~$")) and entry.name not in LITTER
                }
        except OSError as error:
            message = f"{folder} cannot be read ({error.strerror}). Check its permissions."
            yield bad_source(folder, VidrepError(message))
            return
        files = [path for path, is_folder in entries.items() if not is_folder]
        whole = {path for path in files if _suffix(path) in WHOLE | UNSUPPORTED}
        pictures = [path for path in files if _suffix(path) in images.SUFFIXES]
        self.met.update(pictures, (path for path in files if _suffix(path) in TABLE_LIKE))
        children = sorted(whole.union(path for path in entries if entries[path]), key=_natural)
        homes = (folder, *homes)
        inherited = homes if len(children) == 1 else ()
        inside: list[Source] = []
        for path in children:
            if entries[path]:
                inside += self.folder(path, inherited, (*above, folder.resolve()))
            else:
                inside += self.file(path, inherited)
        # An image or so for each recording is a thumbnail, not a series of frames.
        if not pictures or (inside and len(pictures) <= len(children) + 1):
            yield from inside
        elif whole:
            message = (
                f"{folder} holds both frames and {min(whole).name}, so it is ambiguous which are "
                "the recording. Name the files that you mean, such as *.png, or move the others."
            )
            yield bad_source(folder, VidrepError(message))
        else:
            yield from self.images(folder, pictures, () if inside else homes)
            yield from inside

    def file(self, path: Path, homes: Folders = ()) -> list[Source]:
        if _suffix(path) in side_files.SUFFIXES:
            self.met.add(path)
            return []
        for reader in readers():
            if reader.claims(path):
                return reader.sources(path, None, self._settings)
        try:
            require(
                _suffix(path) not in UNSUPPORTED,
                f"{path} is of a format that vidrep does not read. Convert it to PNG or MP4.",
            )
            side = self._side_file(path, path.stem, homes)
        except VidrepError as error:
            return [bad_source(path, error)]
        # FFmpeg goes by a file's content, so it is asked about a file of no known suffix.
        return BY_SUFFIX.get(_suffix(path), videos.READER).sources(path, side, self._settings)

    def table_of_episode(self, episode: Path, home: Path) -> Path | None:
        return self._side_file(episode, episode.name, (home,) if home == episode else ())

    def images(self, folder: Path, files: list[Path], homes: Folders) -> list[Source]:
        if images.is_animation(min(files)) and images.is_animation(max(files)):
            return [source for file in sorted(files, key=_natural) for source in self.file(file)]
        try:
            episodes = images.order_frames(files)
            single = len(episodes) == 1
            side = self._side_file(folder, folder.name, homes) if single else None
        except VidrepError as error:
            self.met.difference_update(files)
            return [bad_source(folder, error)]
        self.met.update(files)
        names = [str(folder) if single else f"{each[0]} to {each[-1].name}" for each in episodes]
        return [self._series(n, each, side) for n, each in zip(names, episodes, strict=True)]

    def _series(self, name: str, files: list[Path], side: Path | None) -> Source:
        def read(reading: Reading) -> Recordings:
            steps = images.match_rows(read_steps(side, self._settings), files)
            yield Recording(images.read_frames(files), steps, images.numbering_remarks(files))

        return Source(
            name, (*files, side) if side else tuple(files), sum(map(size_of, files)), read
        )

    def _side_file(self, path: Path, stem: str, homes: Folders) -> Path | None:
        """Return the table named as `path` is, or else the one in the nearest of its `homes`."""
        beside = self._tables_in(path.parent)
        names = {path.name.casefold(), stem.casefold()}
        found = [table for name in names for table in beside.get(name, ())]
        for home in homes:
            found = found or [
                table
                for name, group in self._tables_in(home).items()
                for table in group
                if name == home.name.casefold() or _mentions_steps(table)
            ]
        require(
            len(found) < 2,
            f"{path} has several side files: {', '.join(sorted(table.name for table in found))}. "
            "Merge them into one.",
        )
        return found[0] if found else None

    def _tables_in(self, folder: Path) -> dict[str, list[Path]]:
        """Return a folder's tables by their names without suffix or case, listing it only once."""
        if folder not in self._tables:
            found = self._tables[folder] = defaultdict(list)
            with suppress(OSError):
                for path in folder.iterdir():
                    if _suffix(path) in side_files.SUFFIXES and not path.name.startswith(
                        (".", "~$")
                    ):
                        found[path.stem.casefold()].append(path)
        return self._tables[folder]


def _mentions_steps(table: Path) -> bool:
    """Tell `labels.csv`, or `log.csv` with an action column, from a table of other things."""
    start = b""
    with suppress(OSError), table.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"")
    return bool(STEP_WORDS.search(os.fsencode(table.name) + b" " + start))
