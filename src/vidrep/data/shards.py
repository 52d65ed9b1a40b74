"""A shard: whole episodes in two immutable files. `docs/formats.md` describes them."""

import hashlib
import io
import json
import math
import mmap
import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
import zstandard
from numpy.typing import ArrayLike, NDArray

from vidrep.core.contents import record
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import atomic, write_bytes
from vidrep.core.folders import is_finished
from vidrep.core.migrations import noted_components
from vidrep.data import columns
from vidrep.data.columns import Column, ColumnType
from vidrep.data.geometry import Shape, describe
from vidrep.data.shard_notes import Notes

UNKNOWN, TERMINATED, TRUNCATED = 0, 1, 2
LEVEL = 3
BUFFER_BYTES = 1 << 20


def paths(folder: Path, number: int) -> tuple[Path, Path]:
    """Return a shard's frames and its index. The index is written last."""
    return folder / f"shard-{number:06}.frames", folder / f"shard-{number:06}.index"


def has_shard(folder: Path, number: int) -> bool:
    """Say whether a shard is written. In an unfinished dataset, a damaged one is not."""
    if not paths(folder, number)[1].exists():
        return False
    try:
        Shard(folder, number)
    except VidrepError:
        if is_finished(folder):
            raise
        return False
    return True


class ShardWriter:
    """Takes each episode's steps one at a time, then its columns."""

    def __init__(self, file: BinaryIO, shapes: Sequence[Shape], level: int) -> None:
        self.shapes = shapes
        self.notes: Notes = {}
        self._file = file
        self._compressor = zstandard.ZstdCompressor(level=level, write_checksum=True)
        self._offsets = array("q", [0])
        self._starts = [0]
        self._endings: list[int] = []
        self._parts: dict[str, list[tuple[int, Column]]] = defaultdict(list)

    @property
    def frames(self) -> int:
        return (len(self._offsets) - 1) // len(self.shapes)

    @property
    def episodes(self) -> int:
        return len(self._endings)

    def add_step(self, frames: Sequence[NDArray[np.uint8]]) -> None:
        """Add one frame for each camera."""
        for frame, shape in zip(frames, self.shapes, strict=True):
            if frame.shape != shape or frame.dtype != np.uint8:
                raise VidrepError(
                    f"A frame is {describe(frame.shape)} {frame.dtype}, and the dataset's are "
                    f"{describe(shape)} uint8. Give all frames one shape."
                )
            written = self._file.write(self._compressor.compress(frame.tobytes()))
            self._offsets.append(self._offsets[-1] + written)

    def end_episode(
        self,
        *,
        actions: ArrayLike | None = None,
        guesses: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        labels: Mapping[str, ArrayLike] | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        times: ArrayLike | None = None,
        sources: ArrayLike | None = None,
        ending: int = UNKNOWN,
        types: Mapping[str, ColumnType] = {},
    ) -> None:
        """End an episode of the T frames just added: T - 1 actions and rewards, T of the rest.

        `types` name the components of some columns.
        """
        start = self._starts[-1]
        length = self.frames - start
        require(length > 0, "An episode has no frames. Leave it out.")
        given = {columns.ACTION: actions, columns.GUESS: guesses, columns.REWARD: rewards}
        given |= {columns.TIME: times, columns.SOURCE: sources}
        given |= {columns.LABEL + name: values for name, values in (labels or {}).items()}
        given |= {columns.INPUT + name: values for name, values in (inputs or {}).items()}
        parts = {
            name: columns.to_column(name, data, types.get(name))
            for name, data in given.items()
            if data is not None
        }
        for name, part in parts.items():
            rows = length - (name in (columns.ACTION, columns.GUESS, columns.REWARD))
            require(
                len(part.known) == rows,
                f"{name} has {len(part.known)} rows for {length} frames. Give it {rows}.",
            )
            if name == columns.ACTION or name.startswith(columns.INPUT):
                columns.check_size(name, part)
        for name, part in parts.items():
            if part.known.any():
                self._parts[name].append((start, part))
        self._starts.append(start + length)
        self._endings.append(ending)

    def copy_episodes(self, shard: "Shard", episodes: range) -> None:
        """Add episodes of another shard, without unpacking their frames."""
        start, stop = shard.starts[[episodes.start, episodes.stop]].tolist()
        offsets = shard.offsets[start * len(self.shapes) : stop * len(self.shapes) + 1]
        for name, column in shard.all_columns.items():
            if column.known[start:stop].any():
                part = Column(column.type, column.values[start:stop], column.known[start:stop])
                self._parts[name].append((self.frames, part))
        ends = shard.starts[episodes.start + 1 : episodes.stop + 1]
        self._starts += (ends - start + self.frames).tolist()
        self._endings += shard.endings[episodes.start : episodes.stop].tolist()
        with shard.map_frames() as packed:
            for first in range(offsets[0], offsets[-1], BUFFER_BYTES):
                self._file.write(packed[first : min(first + BUFFER_BYTES, offsets[-1])])
        self._offsets.extend((offsets[1:] - offsets[0] + self._offsets[-1]).tolist())

    def roll_back(self, episodes: int) -> None:
        """Keep the first `episodes` episodes, and forget whatever was added after them."""
        del self._starts[episodes + 1 :], self._endings[episodes:]
        del self._offsets[self._starts[-1] * len(self.shapes) + 1 :]
        for parts in self._parts.values():
            parts[:] = [part for part in parts if part[0] < self.frames]
        self._file.truncate(self._file.seek(self._offsets[-1]))

    def _index(self, frames_hash: str) -> bytes:
        assert self._starts[-1] == self.frames, "the last episode was not ended"
        arrays: dict[str, NDArray[Any]] = {
            "offsets": np.array(self._offsets, np.int64),
            "starts": np.array(self._starts, np.int64),
            "endings": np.array(self._endings, np.uint8),
        }
        types = {}
        for name, parts in self._parts.items():
            if parts:
                merged = columns.merge_types(name, [part.type for _, part in parts])
                column = columns.assemble(merged, self.frames, parts)
                arrays |= {f"values/{name}": column.values, f"known/{name}": column.known}
                types[name] = merged.to_json()
        header = {"columns": types, "frames_sha256": frames_hash, "notes": self.notes}
        return _pack(arrays, header)


@contextmanager
def write_shard(
    folder: Path, number: int, *shapes: Shape, level: int = LEVEL
) -> Iterator[ShardWriter]:
    """Write a shard, which exists only once the block ends well. Processes may write one each."""
    frames_path, index_path = paths(folder, number)
    record(folder, frames_path.name, index_path.name)
    with (
        atomic(frames_path) as temporary,
        io.BufferedRandom(temporary.open("wb+", 0), BUFFER_BYTES) as file,
    ):
        writer = ShardWriter(file, shapes, level)
        yield writer
        file.seek(0)
        index = writer._index(hashlib.file_digest(file, "sha256").hexdigest())
    write_bytes(index_path, index)


class Shard:
    """Reads one shard, and never another that has taken its place."""

    def __init__(self, folder: Path, number: int) -> None:
        self.frames_path, self.index_path = paths(folder, number)
        self.sha256 = ""
        """A hash of the index, which holds a hash of the frames."""
        arrays = self._read_index()
        offsets, lengths = arrays["offsets"], np.diff(arrays["starts"])
        self.frame_count = int(lengths.sum())
        self.largest_picture = int(np.diff(offsets).max(initial=0))
        """In bytes."""
        self._lengths = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))
        self.endings: NDArray[np.uint8] = arrays["endings"].copy()
        header = json.loads(arrays["header"].tobytes())
        self.types = {n: _column_type(json.dumps(each)) for n, each in header["columns"].items()}
        self.notes: Notes = header["notes"]
        for name, own in noted_components(self.notes).items():
            if name in self.types and math.prod(self.types[name].shape) == len(own):
                self.types[name] = replace(self.types[name], components=own)
        if not self.frames_path.exists() or self.frames_path.stat().st_size != offsets[-1]:
            raise self.damaged(self.frames_path)
        self._stamp = _stamp(self.frames_path.stat())

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self._lengths, dtype=np.int64)])

    def read_offsets(self) -> NDArray[np.int64]:
        return self._read_index()["offsets"]

    offsets = cached_property(read_offsets)

    def read_columns(self, names: Iterable[str]) -> dict[str, Column]:
        arrays = self._read_index()
        return {
            name: Column(self.types[name], arrays[f"values/{name}"], arrays[f"known/{name}"])
            for name in names
            if name in self.types
        }

    @cached_property
    def all_columns(self) -> dict[str, Column]:
        return self.read_columns(self.types)

    def with_columns(self, changed: Mapping[str, Column]) -> bytes:
        """Return an index for the same frames, in which some columns are new or replaced."""
        arrays = self._read_index()
        header = json.loads(arrays["header"].tobytes())
        for name, column in changed.items():
            arrays |= {f"values/{name}": column.values, f"known/{name}": column.known}
            header["columns"][name] = column.type.to_json()
            if not column.known.any():
                del arrays[f"values/{name}"], arrays[f"known/{name}"], header["columns"][name]
        return _pack(arrays, header)

    def map_frames(self) -> mmap.mmap:
        with self._open_frames() as file:
            try:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except ValueError as error:  # it is empty
                raise self._replaced() from error

    def read_frames(self, start: int, stop: int) -> bytes:
        with self._open_frames() as file:
            file.seek(start)
            return file.read(stop - start)

    def _open_frames(self) -> io.FileIO:
        try:
            file = io.FileIO(self.frames_path)
        except FileNotFoundError as error:
            raise self._replaced() from error
        if (stamp := _stamp(os.fstat(file.fileno()))) != self._stamp:
            try:
                self._read_index()  # a copy of the same shard will do
            except VidrepError:
                file.close()
                raise
            self._stamp = stamp
        return file

    @staticmethod
    def damaged(path: Path) -> VidrepError:
        return VidrepError(
            f"The shard {os.fspath(path)} is {'damaged' if path.exists() else 'missing'}. "
            "Restore it from a copy, or make the dataset again with --overwrite."
        )

    def _replaced(self) -> VidrepError:
        return VidrepError(
            f"{self.index_path.parent} was replaced or removed after it was opened. Open it again."
        )

    def _read_index(self) -> dict[str, NDArray[Any]]:
        try:
            packed = self.index_path.read_bytes()
            arrays = safetensors.numpy.load(zstandard.decompress(packed))
        except (FileNotFoundError, zstandard.ZstdError, safetensors.SafetensorError) as error:
            raise self._replaced() if self.sha256 else self.damaged(self.index_path) from error
        found = hashlib.sha256(packed).hexdigest()
        if self.sha256 not in ("", found):
            raise self._replaced()
        self.sha256 = found
        return arrays


def merged_types(shards: Sequence[Shard]) -> dict[str, ColumnType]:
    names = dict.fromkeys(name for shard in shards for name in shard.types)
    return columns.with_guesses_alike(
        {n: columns.merge_types(n, [x.types[n] for x in shards if n in x.types]) for n in names}
    )


@lru_cache(1024)  # a dataset's shards mostly have the same
def _column_type(text: str) -> ColumnType:
    return ColumnType.from_json(json.loads(text))


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _pack(arrays: Mapping[str, NDArray[Any]], header: Mapping[str, object]) -> bytes:
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    compressor = zstandard.ZstdCompressor(level=LEVEL, write_checksum=True)
    return compressor.compress(safetensors.numpy.save({**arrays, "header": text}))
