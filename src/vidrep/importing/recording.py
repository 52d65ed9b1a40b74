"""What every kind of input is read into: sources hold recordings, and recordings hold pictures."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.data.dataset import Dataset
from vidrep.importing.logs.frame_numbers import Series
from vidrep.importing.logs.side_files import Log
from vidrep.importing.logs.steps import Steps
from vidrep.importing.logs.tables import Table
from vidrep.importing.settings import ImportSettings

if TYPE_CHECKING:
    from vidrep.importing.frame_arrays import LazyArray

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
    pixels: VideoFrame | NDArray[np.uint8]
    """An array is [H, W, 1 or 3]."""
    file: str | None = None
    time: float | None = None
    progress: float = 0.0
    """The share of its source that has been read."""
    orientation: Orientation = Orientation()
    start: float = 0.0
    """Where a video's own clock puts its first frame, from which `time` counts."""
    final: bool = False
    """It is a stored frame already, and needs no crop or resizing."""


class PixelRange(NamedTuple):
    """The value of white, where it was judged from the pixels."""

    type: str
    white: int


@dataclass(frozen=True)
class Recording:
    """Consecutive pictures: one episode, unless its steps or its scenes divide it."""

    pictures: Iterable[Picture]
    steps: Steps
    remarks: tuple[str, ...] = ()
    """For the user, who sees each once however many recordings make it."""
    pixel_ranges: tuple[PixelRange, ...] = ()
    others: tuple[Iterable[Picture], ...] = ()
    """The pictures of the further cameras, in the order of `--camera`."""
    series: Series = field(default_factory=Series)
    log: Log | None = None
    """Takes the place of `steps`, once the frames are known that its rows are matched to."""

    @property
    def rows(self) -> Steps:
        return self.log.steps if self.log else self.steps

    def remarking(self, *remarks: str) -> "Recording":
        return replace(self, remarks=self.remarks + remarks)


Recordings = Generator[Recording, None, None]


class Reading:
    """One thread's way through sources, with what it keeps open from one to the next."""

    def __init__(self, settings: ImportSettings, threads: int = 1) -> None:
        self.settings, self.threads = settings, threads
        self._held: dict[str, tuple[object, Any, ExitStack]] = {}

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
class Offer:
    """What a known format holds, by the names that it has there."""

    format: str
    episodes: str
    """What says where they end."""
    cameras: tuple[str, ...]
    inputs: tuple[str, ...]
    actions: tuple[str, ...]
    dataset: Dataset | None = None
    """Where the format is vidrep's own."""

    def require_pictures(self, path: Path, held: Mapping[str, object]) -> None:
        require(
            self.cameras,
            f"{path} is {self.format} with no pictures, only: {some_names(list(held)) or 'nothing'}"
            ". vidrep learns from images, so use a version of it that has them, or render them.",
        )


@dataclass(frozen=True)
class Source:
    """An input that is imported whole or not at all."""

    name: str
    files: tuple[Path, ...]
    """All that it is read from, so that a change can be noticed."""
    size: int
    """In bytes, as a measure of the work."""
    read: Callable[[Reading], Recordings]
    """Whatever is wrong raises VidrepError."""
    names_cameras: bool = False
    """Whether it can hold several cameras itself."""
    offer: Offer | None = None
    tags: tuple[str, ...] = ()
    """For an episode of a dataset: its number there, and the subsets that it is in."""
    logs: tuple[Path, ...] = ()
    """A table, or files of arrays. A table that lies beside it is among the `files` too."""
    log_part: Table | None = None
    """Its rows of a table that is for several recordings."""
    episode: Path | None = None
    """For cameras that were joined: their path without a camera's name."""

    @cached_property
    def frame_files(self) -> list[Path]:
        return [file for file in self.files if file not in self.logs]

    @property
    def dataset(self) -> Dataset | None:
        return self.offer.dataset if self.offer else None

    def short_names(self) -> set[str]:
        """What a log may call it."""
        names = [
            Path(self.name).name,
            Path(self.name).stem,
            *([self.episode.name] if self.episode else []),
        ]
        return {name.casefold() for name in names}

    def blame(self, error: VidrepError) -> str:
        """Name the episode too, where an error is about a file that several share."""
        return f"{self.name}: {error}" if self.tags and self.name not in str(error) else str(error)

    def with_table(self, table: Path | None) -> "Source":
        return replace(self, files=(*self.files, table), logs=(table,)) if table else self


ArrayOpener = Callable[[Path], AbstractContextManager[dict[str, "LazyArray"]]]


@dataclass(frozen=True)
class Reader:
    """A format. A module in `readers/` offers one as `READER`."""

    sources: Callable[[Path], list[Source]]
    """Takes a file or folder of this format."""
    suffixes: frozenset[str] = frozenset()
    claims: Callable[[Path], bool] = lambda _: False
    """Tells a folder or file of this format by its content."""
    arrays: ArrayOpener | None = None
    """For a file of named arrays, which may be no recording but the log of one."""


def file_source(
    path: Path, read: Callable[[Reading], Recordings], names_cameras: bool = False
) -> list[Source]:
    return [Source(str(path), (path,), size_of(path), read, names_cameras)]


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def work_of(shapes: Iterable[Sequence[int]]) -> int:
    """Return the `size` of a source that has arrays of these shapes, however they are packed."""
    return sum(map(math.prod, shapes)) // VALUES_A_BYTE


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


def bad_source(path: Path, error: VidrepError) -> Source:
    """Return a source that raises `error` when it is read, which lets `skip_bad` leave it out."""
    return Source(str(path), (path,), 0, failing(error))


def failing(error: VidrepError) -> Callable[[Reading], Recordings]:
    def read(reading: Reading) -> Recordings:
        raise error

    return read


def check_frame_size(name: object, width: int, height: int) -> None:
    require(
        max(width, height) <= MAX_SIDE and width * height <= MAX_PIXELS,
        f"{name} has frames of {width}x{height}, and the limit is {MAX_SIDE:,} pixels a side and "
        f"{MAX_PIXELS:,} in all. Scale it down first.",
    )
