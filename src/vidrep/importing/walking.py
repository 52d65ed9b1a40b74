"""Walk through folders, and make a source of each recording, with the table of its name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from natsort import natsort_key

from vidrep.core.errors import VidrepError, require
from vidrep.core.files import kind_of
from vidrep.importing.arrays import looks_like_pictures
from vidrep.importing.cameras import camera_named
from vidrep.importing.logs.assigning import mentions_steps
from vidrep.importing.logs.attaching import opened_arrays
from vidrep.importing.logs.table_files import MAYBE_TABLES, TABLES
from vidrep.importing.readers import array_opener, images, readers, videos
from vidrep.importing.recording import Source, bad_source, size_of
from vidrep.importing.series import order_frames
from vidrep.importing.settings import ImportSettings

Folders = tuple[Path, ...]

BY_SUFFIX = {suffix: reader for reader in readers() for suffix in reader.suffixes}
WHOLE = BY_SUFFIX.keys() - images.SUFFIXES  # files that are recordings by themselves
LITTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "__pycache__")
# Recordings that cannot be read must not be passed over as if they were notes.
UNSUPPORTED = frozenset({".heic", ".avif", ".exr", ".dng", ".tga", ".wmv", ".mxf", ".y4m"})
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".7z", ".rar")
PICKLES = (".pkl", ".pickle", ".pt", ".pth")
THUMBNAIL = re.compile(r"(?<![a-z])(?:preview|thumb(?:nail)?|poster|cover)s?$", re.IGNORECASE)
FEW = 2  # images, which beside a larger file of an unknown kind are its thumbnails


def _suffix(path: Path) -> str:
    return path.suffix.lower()


def is_image(path: Path) -> bool:
    return _suffix(path) in images.SUFFIXES and not path.is_dir()


def _natural(path: Path) -> tuple[object, str]:
    """Order clip2 before clip10, whatever the letter case."""
    return natsort_key((path.stem if _suffix(path) in WHOLE else path.name).casefold()), path.name


def _previews(recordings: set[Path]) -> set[Path]:
    """Return `preview.gif` or `clip_preview.mp4`, where `clip.mp4` is there too."""
    stems = {path.stem for path in recordings if not THUMBNAIL.search(path.stem)}
    owners = stems | {""}
    return {
        path
        for path in recordings
        if stems and path.stem not in stems and THUMBNAIL.sub("", path.stem)[:-1] in owners
    }


class Walker:
    def __init__(self, settings: ImportSettings) -> None:
        self._settings = settings
        self._tables: dict[Path, dict[str, list[Path]]] = {}
        self.bare: dict[Path, str] = {}
        """The files of arrays that are no recordings, and why."""
        self.met: set[Path] = set()
        """Every file that was seen, apart from those of a dataset in a known format."""

    def given(self, path: Path) -> list[Source]:
        """Return the sources of a path that the user named."""
        if claimed := self._claimed(path):
            return claimed
        if path.is_dir():
            return list(self._folder(path))
        if _suffix(path) in TABLES | MAYBE_TABLES or self._lacks_pictures(path):
            self.met.add(path)
            return []
        return self._file(path)

    def without_pictures(self) -> list[Source]:
        """Return the array files that were set aside as logs, to have them say what they lack."""
        return [source for path in self.bare for source in self._file(path)]

    def _claimed(self, path: Path) -> list[Source]:
        return next((reader.sources(path) for reader in readers() if reader.claims(path)), [])

    def _folder(self, folder: Path, homes: Folders = (), above: Folders = ()) -> Iterator[Source]:
        """`homes`, here and below, are the enclosing folders that hold no other recording."""
        if folder.resolve() in above or kind_of(folder):
            return  # a link back up, or vidrep's own output
        if claimed := self._claimed(folder):
            yield from claimed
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
        files = sorted((path for path, is_folder in entries.items() if not is_folder), key=_natural)
        self.met.update(files)
        pictures = [path for path in files if _suffix(path) in images.SUFFIXES]
        whole = {path for path in files if self._is_recording(path)}
        whole -= _previews(whole)
        if above and THUMBNAIL.fullmatch(folder.name):
            pictures = []
        elif len(pictures) <= FEW and not whole:
            whole = self._thumbnailed(files, pictures)
            pictures = [path for path in pictures if not THUMBNAIL.search(path.stem)]
        children = sorted(whole.union(path for path in entries if entries[path]), key=_natural)
        homes = (folder, *homes)
        inherited = homes if len(children) == 1 else ()
        inside: list[Source] = []
        for path in children:
            if entries[path]:
                inside += self._folder(path, inherited, (*above, folder.resolve()))
            else:
                inside += self._claimed(path) or self._file(path, inherited)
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

    def _is_recording(self, path: Path) -> bool:
        if _suffix(path) in WHOLE | UNSUPPORTED:
            return not self._lacks_pictures(path)
        return _suffix(path) == ".zip" and any(reader.claims(path) for reader in readers())

    def _lacks_pictures(self, path: Path) -> bool:
        if not array_opener(path):
            return False
        named = self._settings.camera_keys()
        try:
            with opened_arrays([path]) as arrays:
                if not any(
                    key in named or looks_like_pictures(key, x) for key, x in arrays.items()
                ):
                    self.bare[path] = f"{path} has no pictures."
        except VidrepError as error:  # damage shows when it is read
            if isinstance(error.__cause__, ImportError):
                self.bare[path] = str(error)
        return path in self.bare

    def _thumbnailed(self, files: list[Path], pictures: list[Path]) -> set[Path]:
        """Return the file of an unknown kind that a folder's few images are thumbnails of."""
        known = WHOLE | images.SUFFIXES | TABLES | MAYBE_TABLES
        stems = {path.stem for path in pictures}
        previewed = any(map(THUMBNAIL.search, stems))
        others = [p for p in files if _suffix(p) not in known and (previewed or p.stem in stems)]
        largest = sorted(others, key=size_of)[-1:]
        return {path for path in largest if size_of(path) > max(map(size_of, pictures))}

    def _file(self, path: Path, homes: Folders = ()) -> list[Source]:
        self.met.add(path)
        try:
            require(
                _suffix(path) not in UNSUPPORTED,
                f"{path} is of a format that vidrep does not read. Convert it to PNG or MP4.",
            )
            require(_suffix(path) not in ARCHIVES, f"{path} is an archive. Unpack it first.")
            require(
                _suffix(path) not in PICKLES,
                f"{path} holds pickled objects, which can run code. Save plain arrays with "
                "np.savez, or load it yourself and pass its episodes to vidrep.import_data.",
            )
            # FFmpeg goes by a file's content, so it is asked about a file of no known suffix.
            sources = BY_SUFFIX.get(_suffix(path), videos.READER).sources(path)
            if sources[0].offer and (sources[0].tags or sources[0].offer.actions):
                return sources
            return [sources[0].with_table(self._side_file(path, path.stem, homes))]
        except VidrepError as error:
            return [bad_source(path, error)]

    def table_of_episode(self, episode: Path, home: Path) -> Path | None:
        return self._side_file(episode, episode.name, (home,) if home == episode else ())

    def images(self, folder: Path, files: list[Path], homes: Folders) -> list[Source]:
        if images.is_animation(min(files)) and images.is_animation(max(files)):
            return [source for file in sorted(files, key=_natural) for source in self._file(file)]
        self.met.update(files)
        views = defaultdict(list)
        for file in files if self._settings.camera else ():
            views[camera_named(file.name, self._settings.camera_keys())].append(file)
        views.pop(None, None)
        return [
            source
            for view, own in (views or {None: files}).items()
            for source in self._series(folder, own, homes, view)
        ]

    def _series(
        self, folder: Path, files: list[Path], homes: Folders, view: str | None
    ) -> list[Source]:
        try:
            episodes = order_frames(files)
            single = len(episodes) == 1
            side = self._side_file(folder, folder.name, homes) if single else None
        except VidrepError as error:
            self.met.difference_update(files)
            return [bad_source(folder, error)]
        whole = str(folder / view if view else folder)
        names = [whole if single else f"{each[0]} to {each[-1].name}" for each in episodes]
        return [
            images.series_source(name, each).with_table(side)
            for name, each in zip(names, episodes, strict=True)
        ]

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
                if name == home.name.casefold() or mentions_steps(table)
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
                    if _suffix(path) in TABLES and not path.name.startswith((".", "~$")):
                        found[path.stem.casefold()].append(path)
        return self._tables[folder]
