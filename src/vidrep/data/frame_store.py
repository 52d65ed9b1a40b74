"""Find any picture in a dataset's shards, while holding at most four bytes for each."""

import math
import mmap
import os
from collections.abc import Mapping, Sequence

import numpy as np
import zstandard
from numpy.typing import NDArray

from vidrep.data.geometry import Geometry
from vidrep.data.shards import Shard

# Each memory map holds a file descriptor, of which macOS allows 256 by default.
OPEN_SHARDS = max(128, min(8192, os.sysconf("SC_OPEN_MAX") // 4) if hasattr(os, "sysconf") else 0)
BLOCK = 64  # pictures, of which the first has its place kept, and the others only their sizes


class FrameStore:
    def __init__(self, shards: Sequence[Shard], cameras: Mapping[str, Geometry]) -> None:
        self._shards, self._cameras = shards, cameras
        frames = np.array([shard.frame_count for shard in shards])
        self.firsts = np.concatenate([[0], np.cumsum(frames)])
        """The first frame of each shard, and then the number of frames."""
        self._blocks = np.concatenate([[0], np.cumsum(-(-frames * len(cameras) // BLOCK))])
        kind = np.min_scalar_type(max(shard.largest_picture for shard in shards))
        self._sizes = np.zeros((self._blocks[-1], BLOCK), kind)
        self._places = np.zeros(self._blocks[-1], np.int64)
        self._indexed = np.zeros(len(shards), bool)
        self._maps: dict[int, mmap.mmap] = {}

    def close(self) -> None:
        while self._maps:
            self._maps.popitem()[1].close()

    def read(self, indices: NDArray[np.int64], camera: str) -> NDArray[np.uint8]:
        flat, shape = indices.ravel(), self._cameras[camera].shape
        numbers = np.searchsorted(self.firsts, flat, side="right") - 1
        rows = (flat - self.firsts[numbers]) * len(self._cameras)
        starts, stops = self._locate(numbers, rows + list(self._cameras).index(camera))
        frames = np.empty((len(flat), math.prod(shape)), np.uint8)
        decompress = zstandard.ZstdDecompressor().decompress
        for frame, number, start, stop in zip(frames, numbers.tolist(), starts, stops, strict=True):
            packed = self._packed(number, start, stop)
            try:
                frame[:] = np.frombuffer(decompress(packed), np.uint8)
            except (zstandard.ZstdError, ValueError, MemoryError) as error:
                raise Shard.damaged(self._shards[number].frames_path) from error
        return frames.reshape(*indices.shape, *shape)

    def _locate(
        self, numbers: NDArray[np.int64], rows: NDArray[np.int64]
    ) -> tuple[list[int], list[int]]:
        """Return where these pictures of these shards begin and end, in bytes."""
        for number in np.unique(numbers[~self._indexed[numbers]]):
            offsets = self._shards[number].read_offsets()
            own = slice(*self._blocks[number : number + 2])
            self._places[own] = offsets[:-1:BLOCK]
            self._sizes[own].ravel()[: len(offsets) - 1] = np.diff(offsets)
            self._indexed[number] = True
        blocks, within = self._blocks[numbers] + rows // BLOCK, rows % BLOCK
        earlier = np.arange(BLOCK) < within[:, None]
        starts = self._places[blocks] + (self._sizes[blocks] * earlier).sum(axis=1, dtype=np.int64)
        return starts.tolist(), (starts + self._sizes[blocks, within].astype(np.int64)).tolist()

    def _packed(self, number: int, start: int, stop: int) -> bytes:
        if (found := self._maps.get(number)) is None:
            if len(self._maps) >= OPEN_SHARDS:  # one map for one frame would cost far more
                return self._shards[number].read_frames(start, stop)
            found = self._maps[number] = self._shards[number].map_frames()
        return found[start:stop]
