"""Read an array of HDF5 or Zarr in whole chunks, so that none is unpacked twice."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.frame_arrays import MAX_COLUMN_BYTES, MAX_ROWS, LazyArray
from vidrep.importing.recording import damage_explained

BLOCK_BYTES = 1 << 20  # a read has a cost of its own, so small chunks are read several at a time


class Chunked:
    """Keeps the latest chunks, since the next episode begins in them."""

    def __init__(self, name: str, array: Any) -> None:
        self.name, self.array = name, array
        steps = (array.chunks or [1])[0]
        chunk = steps * math.prod(array.shape[1:]) * array.dtype.itemsize
        require(
            chunk <= MAX_COLUMN_BYTES and array.shape[0] <= MAX_ROWS,
            f"{name} has shape {array.shape} in chunks of {steps:,} steps, and the limit is "
            f"{MAX_COLUMN_BYTES >> 30} GiB a chunk and {MAX_ROWS:,} steps. Save it in parts.",
        )
        self._length = steps * (1 if array.dtype.hasobject else BLOCK_BYTES // (chunk + 1) + 1)
        self._first, self._block = -1, np.empty(0)

    def rows(self, start: int, stop: int) -> LazyArray:
        shape = (stop - start, *self.array.shape[1:])

        def pieces(rank: int) -> Iterator[NDArray[Any]]:
            blocks = self.blocks(start, stop)
            if rank == len(shape):
                yield np.concatenate([np.empty((0, *shape[1:]), self.array.dtype), *blocks])
                return
            for block in blocks:
                yield from (block[index] for index in np.ndindex(block.shape[: len(shape) - rank]))

        return LazyArray(shape, self.array.dtype, pieces)

    def blocks(self, start: int, stop: int) -> Iterator[NDArray[Any]]:
        for first in range(start - start % self._length, stop, self._length):
            if first != self._first:
                with damage_explained(self.name, "in a known compression"):
                    self._block = self.array[first : first + self._length]
                self._first = first
            yield self._block[max(start - first, 0) : stop - first]
