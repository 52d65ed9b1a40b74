"""What every format is read into: a source holds a recording, which has films and rows."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, TypeVar

from av import VideoFrame
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.data.dataset import Dataset
from vidrep.data.observations import CAMERA
from vidrep.importing.names import camera_name, label_name
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.rows import Rows, Timeline
from vidrep.importing.tables.tables import Table

MAX_SIDE = 16384
MAX_PIXELS = 2**26  # twice 8K video
VALUES_A_BYTE = 8  # of pixels that take as long to import as a byte of video does
T = TypeVar("T")


class Orientation(NamedTuple):
    """What makes a picture upright, in the order of the fields."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False


class Picture(NamedTuple):
    pixels: VideoFrame | NDArray[Any]
    """An array is [H, W, 1, 3 or 4], of any type."""
    file: str | None = None
    time: float | None = None
    """On its file's own clock."""
    orientation: Orientation = Orientation()
    final: bool = False
    """It is a stored frame already, and needs no crop or resizing."""


Pictures = Generator[Picture, None, None]


class Film(NamedTuple):
    """One camera's frames. Nothing is read until one of these is called."""

    pictures: Callable[[], Pictures]
    survey: Callable[[], Timeline]
    rough: bool = False
    """Its survey counts a video's packets, and decoding them may give other frames."""


class Recording(NamedTuple):
    """One episode, unless its rows, its pauses or its scenes divide it."""

    films: Sequence[Film]
    """In the order of the dataset's cameras."""
    rows: Callable[[], Rows] | None = None
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    """An input that is imported whole or not at all."""

    name: str
    files: tuple[Path, ...]
    """All that its recording is read from, so that a change can be noticed."""
    size: int
    """In bytes, as a measure of the work."""
    read: Callable[["Reading"], Recording]
    """Whatever is wrong raises VidrepError."""
    format: str = ""
    cameras: tuple[str, ...] | None = None
    """Those that a known format is taken to have. None where it cannot hold several."""
    inputs: tuple[str, ...] = ()
    dataset: Dataset | None = None
    """Where the format is vidrep's own."""
    tags: tuple[str, ...] = ()
    """For an episode of a dataset: its number there, and the subsets that it is in."""
    one_array: bool = False
    """Whether that dataset has the frames of all its episodes in one array."""
    places: tuple[Path, ...] = ()
    """The paths that its log may be named after."""
    logs: tuple[Path, ...] = ()
    """A table, or files of arrays."""
    log_part: Table | None = None
    """Its rows of a table that is for several recordings."""
    had_actions: bool = False
    """It takes the place of stored episodes that have some."""
    settings: ImportSettings = field(default_factory=ImportSettings)


class Reading:
    """One thread's way through sources, with what it keeps open from one to the next."""

    def __init__(self, threads: int = 1) -> None:
        self.settings, self.threads = ImportSettings(), threads
        self._held: dict[str, tuple[object, Any, ExitStack]] = {}

    def open(self, source: Source) -> Recording:
        """The recording can be used until the next is opened."""
        self.settings = source.settings
        return source.read(self)

    def cameras(self, name: object, offered: Sequence[str], keys: Iterable[str]) -> list[str]:
        """Return those of `keys` that the settings name. A lone camera needs no name."""
        chosen, keys = self.settings.camera_keys(), list(keys)
        if not chosen or (chosen == [CAMERA] and offered and CAMERA not in offered):
            chosen = list(offered[:1])
        names = {f(key): key for f in (label_name, camera_name, str) for key in keys[::-1] if key}
        for each in chosen:
            if each not in names:
                raise VidrepError(f"{name}: {unknown_name('camera', each, map(camera_name, keys))}")
        return [names[each] for each in chosen]

    def held(self, slot: str, key: object, open_: Callable[[], AbstractContextManager[T]]) -> T:
        """Return what `slot` holds for `key`, or else close that and hold what `open_` gives."""
        if slot in self._held and self._held[slot][0] != key:
            self._held.pop(slot)[2].close()
        if slot not in self._held:
            stack = ExitStack()
            self._held[slot] = key, stack.enter_context(open_()), stack
        found: T = self._held[slot][1]
        return found

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1][2].close()


@dataclass(frozen=True)
class Reader:
    """A format."""

    sources: Callable[[Path], list[Source]]
    """Takes a file or folder of this format."""
    suffixes: frozenset[str] = frozenset()
    claims: Callable[[Path], bool] = lambda _: False
    """Tells a folder or file of this format by its content."""
    arrays: Callable[[Path], AbstractContextManager[Mapping[str, Any]]] | None = None
    """For a file of named arrays, which may be no recording but the log of one."""


def file_source(path: Path, read: Callable[[Reading], Recording], format_: str) -> Source:
    places = (path, path.with_suffix(""))
    return Source(str(path), (path,), size_of(path), read, format_, places=places)


def bad_source(path: Path, error: VidrepError) -> Source:
    """Return a source that raises `error` when it is read, which lets `skip_bad` leave it out."""
    return Source(str(path), (path,), 0, failing(error))


def failing(error: VidrepError) -> Callable[[Reading], Recording]:
    def read(reading: Reading) -> Recording:
        raise error

    return read


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def work_of(shapes: Iterable[Sequence[int]]) -> int:
    """Return the `size` of a source that has arrays of these shapes, however they are packed."""
    return sum(map(math.prod, shapes)) // VALUES_A_BYTE


def inside(root: Path, text: str) -> Path:
    """Links are followed, as a download cache is made of them. A file's text cannot lead out."""
    path = PureWindowsPath(text)  # which knows both kinds of separator and root
    require(
        not path.anchor and ".." not in path.parts,
        f"{root} names the file {text}, which lies outside it. Correct the path.",
    )
    return root.joinpath(*path.parts)


@contextmanager
def damage_explained(name: object, kind: str) -> Iterator[None]:
    """Name the file, whichever of their many errors a format's library and its codecs raise."""
    try:
        yield
    except (VidrepError, MemoryError):
        raise
    except Exception as error:
        raise VidrepError(
            f"{name} is damaged, or not {kind} ({type(error).__name__}: {error}). "
            "Replace it with a complete copy."
        ) from error


def check_frame_size(name: object, width: int, height: int) -> None:
    require(
        max(width, height) <= MAX_SIDE and width * height <= MAX_PIXELS,
        f"{name} has frames of {width}x{height}, and the limit is {MAX_SIDE:,} pixels a side and "
        f"{MAX_PIXELS:,} in all. Scale it down first.",
    )
