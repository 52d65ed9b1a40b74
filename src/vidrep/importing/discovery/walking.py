"""Walk through folders, and make a source of each recording."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from natsort import natsort_key

from vidrep.core.errors import VidrepError, require
from vidrep.core.files import kind_of
from vidrep.importing.arrays.pictures import looks_like_pictures
from vidrep.importing.discovery.cameras import camera_of
from vidrep.importing.formats import BY_SUFFIX, READERS, images, videos
from vidrep.importing.frames.series import order_frames
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Reader, Source, bad_source, size_of
from vidrep.importing.tables.table_files import MAYBE_TABLES, TABLES, is_table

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
        if is_table(path) or self._lacks_pictures(path):
            self.met.add(path)
            return []
        return self._file(path)

    def without_pictures(self) -> list[Source]:
        """Return the array files that were set aside as logs, to have them say what they lack."""
        return [source for path in self.bare for source in self._file(path)]

    def _claimed(self, path: Path) -> list[Source]:
        return next((_sources(reader, path) for reader in READERS if reader.claims(path)), [])

    def _folder(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Source]:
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
        inside: list[Source] = []
        for path in children:
            if entries[path]:
                inside += self._folder(path, (*above, folder.resolve()))
            else:
                inside += self._claimed(path) or self._file(path)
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
            yield from self.images(folder, pictures)
            yield from inside

    def _is_recording(self, path: Path) -> bool:
        if _suffix(path) in WHOLE | UNSUPPORTED:
            return not self._lacks_pictures(path)
        return _suffix(path) == ".zip" and any(reader.claims(path) for reader in READERS)

    def _lacks_pictures(self, path: Path) -> bool:
        reader = BY_SUFFIX.get(_suffix(path))
        if not (reader and reader.arrays):
            return False
        named = self._settings.camera_keys()
        try:
            with reader.arrays(path) as arrays:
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

    def _file(self, path: Path) -> list[Source]:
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
        except VidrepError as error:
            return [bad_source(path, error)]
        # FFmpeg goes by a file's content, so it is asked about a file of no known suffix.
        return _sources(BY_SUFFIX.get(_suffix(path), videos.READER), path)

    def images(self, folder: Path, files: list[Path]) -> list[Source]:
        if images.is_animation(min(files)) and images.is_animation(max(files)):
            return [source for file in sorted(files, key=_natural) for source in self._file(file)]
        self.met.update(files)
        views = defaultdict(list)
        for file in files if self._settings.camera else ():
            if found := camera_of(file.name, self._settings.camera_keys()):
                views[found[0]].append(file)
        return [
            source
            for view, own in (views or {"": files}).items()
            for source in self._series(folder, own, view)
        ]

    def _series(self, folder: Path, files: list[Path], view: str) -> list[Source]:
        try:
            episodes = order_frames(files)
        except VidrepError as error:
            self.met.difference_update(files)
            return [bad_source(folder, error)]
        if len(episodes) == 1:
            return [images.series_source(str(folder / view), episodes[0], (folder,))]
        return [
            images.series_source(f"{each[0]} to {each[-1].name}", each, ()) for each in episodes
        ]


def _sources(reader: Reader, path: Path) -> list[Source]:
    try:
        return reader.sources(path)
    except VidrepError as error:
        return [bad_source(path, error)]
