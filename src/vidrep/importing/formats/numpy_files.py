"""Read .npy and .npz files a frame at a time, so that their size does not matter."""

import math
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.arrays.lazy import MAX_COLUMN_BYTES, MAX_ROWS, LazyArray
from vidrep.importing.arrays.pictures import ACTIONS, looks_like_pictures
from vidrep.importing.arrays.recordings import read_arrays
from vidrep.importing.source import (
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    file_source,
)

SUFFIXES = frozenset({".npy", ".npz"})
MAX_BYTES = 2**38
PICKLE_MARK = b"\x80"


@contextmanager
def _opened(path: Path, lone: str | None = None) -> Iterator[dict[str, LazyArray]]:
    """The array of a .npy file is called `lone`, or by the last word in the file's name."""
    with ExitStack() as stack:
        with damage_explained(path, "a NumPy file"):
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
                key = lone or ["frames", *re.findall(r"[^\W\d_]+", path.stem)][-1]
                arrays = {key: _describe(path, lambda: path.open("rb"), path.stat().st_size)}
        yield arrays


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
        with damage_explained(path, "a NumPy file"), reopen() as file:
            file.read(start)
            if fortran:  # each frame is spread over the whole file
                whole = np.frombuffer(file.read(declared), dtype).reshape(shape, order="F")
                yield from (whole[index] for index in np.ndindex(outer))
                return
            length = math.prod(inner) * dtype.itemsize
            for _ in range(math.prod(outer)):
                yield np.frombuffer(file.read(length), dtype).reshape(inner)

    return LazyArray(shape, dtype, pieces)


def _sources(path: Path) -> list[Source]:
    several = path.suffix.lower() == ".npz"

    def read(reading: Reading) -> Recording:
        arrays = reading.held("numpy", path, partial(_opened, path, "frames"))
        require(
            several
            or not ACTIONS.search(path.stem)
            or looks_like_pictures(path.stem, arrays["frames"]),
            f"{path} holds no frames, but actions. Give the recording that they are for.",
        )
        if not several:
            reading.settings = replace(reading.settings, camera=())
        return read_arrays(str(path), arrays, reading, str(path))

    return [replace(file_source(path, read, "arrays"), cameras=() if several else None)]


READER = Reader(_sources, SUFFIXES, arrays=_opened)
