"""Arrays that need not fit in memory: of Python, or in the chunks of HDF5 and Zarr."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.source import damage_explained

MAX_COLUMN_BYTES = 2**30
MAX_ROWS = 10**8
BLOCK_BYTES = 1 << 20  # a read has a cost of its own, so small chunks are read several at a time


@dataclass(frozen=True)
class LazyArray:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    pieces: Callable[[int], Iterator[NDArray[Any]]]
    """Yields, in order, the subarrays that have the given number of axes."""

    @staticmethod
    def of(array: Any) -> "LazyArray":
        """Wrap whatever has a shape and can be indexed: NumPy, HDF5, PyTorch."""
        shape = tuple(array.shape)

        def pieces(rank: int) -> Iterator[NDArray[Any]]:
            if rank == len(shape):
                yield np.asanyarray(array)
            else:
                yield from (np.asarray(array[index]) for index in np.ndindex(shape[:-rank]))

        return LazyArray(shape, np.asarray(array[:1] if shape else array).dtype, pieces)

    @staticmethod
    def of_blocks(
        shape: tuple[int, ...], dtype: np.dtype[Any], blocks: Callable[[], Iterator[NDArray[Any]]]
    ) -> "LazyArray":
        """Wrap a function that yields the array's rows, some at a time."""

        def pieces(rank: int) -> Iterator[NDArray[Any]]:
            if rank == len(shape):
                yield np.ma.concatenate([np.empty((0, *shape[1:]), dtype), *blocks()])
                return
            for block in blocks():
                yield from (block[index] for index in np.ndindex(block.shape[: len(shape) - rank]))

        return LazyArray(shape, dtype, pieces)

    def load(self) -> NDArray[Any]:
        [whole] = self.pieces(len(self.shape))
        return whole


Arrays = Mapping[str, LazyArray]


class Chunked:
    """Reads whole chunks, and keeps the latest, since the next episode begins in them.

    A chunk that was never written, or never copied, reads as blank. So where `lacks_chunks` says
    that there are such, blank frames are refused, and blank chunks of other rows are missing.
    """

    def __init__(self, name: str, array: Any, lacks_chunks: Callable[[], bool]) -> None:
        self.name, self._array, self._lacks_chunks = name, array, cache(lacks_chunks)
        steps = self._steps = (array.chunks or [1])[0]
        chunk = steps * math.prod(array.shape[1:]) * array.dtype.itemsize
        require(
            chunk <= MAX_COLUMN_BYTES and array.shape[0] <= MAX_ROWS,
            f"{name} has shape {array.shape} in chunks of {steps:,} steps, and the limit is "
            f"{MAX_COLUMN_BYTES >> 30} GiB a chunk and {MAX_ROWS:,} steps. Save it in parts.",
        )
        self._length = steps * (1 if array.dtype.hasobject else BLOCK_BYTES // (chunk + 1) + 1)
        self._first, self._block = -1, np.empty(0)

    def rows(self, start: int, stop: int) -> LazyArray:
        shape = (stop - start, *self._array.shape[1:])
        return LazyArray.of_blocks(shape, self._array.dtype, lambda: self._blocks(start, stop))

    def _blocks(self, start: int, stop: int) -> Iterator[NDArray[Any]]:
        for first in range(start - start % self._length, stop, self._length):
            if first != self._first:
                with damage_explained(self.name, "in a known compression"):
                    self._block = self._without_blanks(self._array[first : first + self._length])
                self._first = first
            block = self._block[max(start - first, 0) : stop - first]
            if block.ndim > 2 and np.ma.is_masked(block):
                raise VidrepError(
                    f"{self.name} is blank between steps {start:,} and {stop:,}, and has chunks "
                    "that were never written. Replace it with a complete copy, or trim it. If they "
                    "are meant to be blank, save them too (in Zarr, write_empty_chunks=True)."
                )
            yield np.asarray(block) if block.ndim > 2 else block

    def _without_blanks(self, block: NDArray[Any]) -> NDArray[Any]:
        if block.dtype.kind not in "iuf" or not block.size:
            return block
        rows = block.reshape(len(block), -1)
        blank = rows[:, 0] == 0
        blank[blank] = ~rows[blank].any(axis=1)
        if block.ndim <= 2:  # a lone row of zeros is an ordinary value
            firsts = np.arange(0, len(block), self._steps)
            blank = np.logical_and.reduceat(blank, firsts).repeat(self._steps)[: len(block)]
        if not (blank.any() and self._lacks_chunks()):
            return block
        return np.ma.array(block, mask=np.broadcast_to(blank, block.shape[::-1]).T)


def flatten(name: str, episode: Mapping[Any, Any], prefix: str = "") -> dict[str, LazyArray]:
    """Name the arrays of nested mappings by their paths, such as `observations/pixels`."""
    arrays: dict[str, LazyArray] = {}
    for key, value in episode.items():
        if isinstance(value, Mapping):
            arrays |= flatten(name, value, f"{prefix}{key}/")
        elif value is not None:
            try:
                arrays[f"{prefix}{key}"] = LazyArray.of(_as_array(value))
            except (ValueError, TypeError, RuntimeError) as error:
                raise VidrepError(
                    f"{key} of {name} is not an array ({error}). Give it rows of one shape."
                ) from error
    return arrays


def _as_array(value: Any) -> Any:
    if hasattr(value, "shape"):
        return value
    if isinstance(value, Iterator):
        value = [np.array(row) for row in value]  # copies, as a simulator may reuse its buffer
    if isinstance(value, list | tuple) and {str} == set(map(type, value)) - {type(None)}:
        texts = [row or "" for row in value]  # as objects, which take only their own room
        return np.ma.array(texts, object, mask=[row is None for row in value])
    if isinstance(value, list | tuple) and any(row is None for row in value):
        filler = np.asarray(next((row for row in value if row is not None), 0))
        rows = np.ma.array([filler if row is None else row for row in value])
        rows[[row is None for row in value]] = np.ma.masked
        return rows
    return np.asarray(value)


def is_plain(values: NDArray[Any]) -> bool:
    return not values.dtype.hasobject or all(isinstance(x, str) for x in np.asarray(values).flat)
