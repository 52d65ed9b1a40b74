"""Read .npy and .npz files a frame at a time, so that their size does not matter."""

import dataclasses
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.arrays import MAX_COLUMN_BYTES, MAX_ROWS, read_arrays
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.logs.side_files import read_steps
from vidrep.importing.recording import Reader, Recordings, Source, file_source
from vidrep.importing.settings import ImportSettings

SUFFIXES = frozenset({".npy", ".npz"})
MAX_BYTES = 2**38
PICKLE_MARK = b"\x80"


def read_array_file(path: Path, side_file: Path | None, settings: ImportSettings) -> Recordings:
    with ExitStack() as stack:
        with _reading(path):
            file = stack.enter_context(path.open("rb"))
            if file.read(2) == b"PK":
                archive = stack.enter_context(zipfile.ZipFile(file))
                arrays = {
                    member.filename.removesuffix(".npy"): _describe(
                        path, partial(archive.open, member), member.file_size
                    )
                    for member in archive.infolist()
                    if member.filename.endswith(".npy")
                }
            else:
                arrays = {"frames": _describe(path, lambda: path.open("rb"), path.stat().st_size)}
        for number, recording in enumerate(read_arrays(str(path), arrays, settings, str(path))):
            if side_file:
                require(
                    number == 0 and not recording.steps.columns,
                    f"{path} has several episodes, or actions or labels of its own, so "
                    f"{side_file.name} cannot be matched to it. Put everything in one .npz file.",
                )
                steps = read_steps(side_file, settings)
                steps = dataclasses.replace(steps, endings=recording.steps.endings)
                recording = dataclasses.replace(recording, steps=steps)
            yield recording


def _describe(path: Path, reopen: Callable[[], IO[bytes]], size: int) -> LazyArray:
    """Read an array's header, and refuse what it declares before reading any more."""
    pickled = f"{path} holds pickled objects, which can run code. Save plain arrays with np.savez."
    with reopen() as file:
        require(file.read(1) != PICKLE_MARK, pickled)
        file.seek(0)
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
        start = file.tell()
    require(not dtype.hasobject, pickled)
    declared = math.prod(shape) * dtype.itemsize
    require(
        declared <= MAX_BYTES and all(0 <= side <= MAX_ROWS for side in shape),
        f"{path} declares an array of shape {shape}, and the limit is {MAX_BYTES >> 30} GiB and "
        f"{MAX_ROWS:,} rows. Split it into several files.",
    )
    require(
        start + declared <= size,
        f"{path} is damaged: an array of shape {shape} needs {declared:,} bytes and has "
        f"{size - start:,}. Replace it with a complete copy.",
    )
    require(
        start + declared == size,
        f"{path} has {size - start - declared:,} bytes after its array, as when np.save is called "
        "on one file again and again. Save one array a file.",
    )
    require(
        not fortran or declared <= MAX_COLUMN_BYTES,
        f"{path} is in Fortran order, for which the limit is {MAX_COLUMN_BYTES >> 30} GiB. "
        "Save np.ascontiguousarray of it.",
    )

    def pieces(rank: int) -> Iterator[NDArray[Any]]:
        outer, inner = shape[: len(shape) - rank], shape[len(shape) - rank :]
        with _reading(path), reopen() as file:
            file.read(start)
            if fortran:  # each frame is spread over the whole file
                whole = np.frombuffer(file.read(declared), dtype).reshape(shape, order="F")
                yield from (whole[index] for index in np.ndindex(outer))
                return
            length = math.prod(inner) * dtype.itemsize
            for _ in range(math.prod(outer)):
                yield np.frombuffer(file.read(length), dtype).reshape(inner)

    return LazyArray(shape, dtype, pieces)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    malformed = (ValueError, EOFError, SyntaxError, TokenError, RuntimeError)
    try:
        yield
    except (OSError, zipfile.BadZipFile, zlib.error, *malformed) as error:
        raise VidrepError(
            f"{path} is damaged, or not a NumPy file ({error}). Replace it with a complete copy."
        ) from error


def _sources(path: Path, table: Path | None, settings: ImportSettings) -> list[Source]:
    several = path.suffix.lower() == ".npz"
    own = settings if several else dataclasses.replace(settings, camera=())
    return file_source(path, table, lambda _: read_array_file(path, table, own), several)


READER = Reader(_sources, SUFFIXES)
