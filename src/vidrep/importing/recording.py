"""What every kind of input is read into: sources hold recordings, and recordings hold pictures."""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.logs.steps import Steps
from vidrep.importing.settings import ImportSettings

MAX_SIDE = 16384
MAX_PIXELS = 2**26  # twice 8K video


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


Recordings = Generator[Recording, None, None]


@dataclass(frozen=True)
class Source:
    """An input that is imported whole or not at all."""

    name: str
    files: tuple[Path, ...]
    """All that it is read from, so that a change can be noticed."""
    size: int
    """In bytes, as a measure of the work."""
    read: Callable[[int], Recordings]
    """Takes the number of threads that it may use. Whatever is wrong raises VidrepError."""
    names_cameras: bool = False
    """Whether it can hold several cameras itself."""


@dataclass(frozen=True)
class Reader:
    """A format. A module in `readers/` offers one as `READER`."""

    sources: Callable[[Path, Path | None, ImportSettings], list[Source]]
    """Takes a file or folder of this format, and the table beside it."""
    suffixes: frozenset[str] = frozenset()
    claims_folder: Callable[[Path], bool] = lambda _: False


def file_source(
    path: Path, table: Path | None, read: Callable[[int], Recordings], names_cameras: bool = False
) -> list[Source]:
    return [
        Source(str(path), (path, table) if table else (path,), size_of(path), read, names_cameras)
    ]


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def bad_source(path: Path, error: VidrepError) -> Source:
    """Return a source that raises `error` when it is read, which lets `skip_bad` leave it out."""

    def read(threads: int) -> Recordings:
        raise error

    return Source(str(path), (path,), 0, read)


def check_frame_size(name: object, width: int, height: int) -> None:
    require(
        max(width, height) <= MAX_SIDE and width * height <= MAX_PIXELS,
        f"{name} has frames of {width}x{height}, and the limit is {MAX_SIDE:,} pixels a side and "
        f"{MAX_PIXELS:,} in all. Scale it down first.",
    )
