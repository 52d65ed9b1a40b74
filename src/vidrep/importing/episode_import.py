"""Import episodes that a Python program hands over, one at a time."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.progress import progress
from vidrep.data import shards
from vidrep.importing.array_columns import is_plain
from vidrep.importing.arrays import flatten, read_arrays
from vidrep.importing.readers.minari_datasets import episode_arrays
from vidrep.importing.recording import Reading, Recordings, Source
from vidrep.importing.settings import ImportSettings
from vidrep.importing.storing import Importer, Meter
from vidrep.importing.trials import try_sources

SHARD_FRAMES = 16384


class GivenEpisode:
    """An episode as a source, with a hash of its content in place of files to compare."""

    def __init__(self, number: int, episode: Any, settings: ImportSettings) -> None:
        self._name, self._settings = f"episode {number}", settings
        self._error: VidrepError | None = None
        self.source = Source(self._name, (), 0, self._read)
        if hasattr(episode, "observations"):
            episode = episode_arrays(episode)
        elif not isinstance(episode, Mapping):
            episode = {"frames": episode}
        try:
            self._arrays = flatten(self._name, episode)
        except VidrepError as error:
            self._arrays, self._error = {}, error

    def _read(self, reading: Reading) -> Recordings:
        if self._error:
            raise self._error
        yield from read_arrays(self._name, self._arrays, self._settings, None)

    def digest(self) -> bytes:
        """Stored shards hold this hash, so text counts as an array of one width, as in format 1."""
        content = hashlib.sha256()
        for key, array in self._arrays.items():
            dtype, pieces = array.dtype, array.pieces(min(len(array.shape), 3))
            if dtype.hasobject:
                texts, pieces = np.ma.filled(array.load(), "0").ravel(), iter(())
                if is_plain(texts):
                    dtype = np.dtype((np.str_, max([1, *map(len, texts)])))
                    pieces = (np.array(text, dtype) for text in texts)
            content.update(f"{key} {array.shape} {dtype}".encode())
            for piece in pieces:
                content.update(np.ma.filled(piece, 0).tobytes())
        return content.digest()


def try_first(episodes: Iterable[Any], settings: ImportSettings) -> Iterator[GivenEpisode]:
    """Check the first episode, before anything is written, and return all of them."""
    given = (GivenEpisode(number, episode, settings) for number, episode in enumerate(episodes))
    first = next(given)
    if not settings.skip_bad:
        try_sources([first.source], settings)
    return chain([first], given)


def import_episodes(
    episodes: Iterator[GivenEpisode], total: int, out: Path, settings: ImportSettings, number: int
) -> int:
    """Write the shards from `number` on that `out` lacks, and return how many it then has.

    `total` is the number of episodes, or 0 if that is unknown.
    """
    other = f"{out} was made from other episodes. Choose another folder, or pass overwrite=True."
    remaining = _counted(episodes, total) if total else episodes
    for first in remaining:
        if shards.has_shard(out, number):
            require(_holds(out, number, chain([first], remaining), settings), other)
        else:
            require(not folders.is_finished(out), other)
            _write(out, number, chain([first], remaining), settings)
        number += 1
    require(not shards.has_shard(out, number), other)
    return number


def _counted(episodes: Iterator[GivenEpisode], total: int) -> Iterator[GivenEpisode]:
    with progress("Importing", total, "episodes") as advance:
        for episode in episodes:
            yield episode
            advance()


def _write(
    out: Path, number: int, episodes: Iterator[GivenEpisode], settings: ImportSettings
) -> None:
    with shards.write_shard(out, number, *settings.shapes()) as writer:
        importer, content, taken = Importer(writer, number, settings, Meter()), hashlib.sha256(), 0
        while writer.frames < SHARD_FRAMES and (episode := next(episodes, None)):
            importer.add(episode.source, Reading(settings))
            content.update(episode.digest())
            taken += 1
        writer.notes.update({"inputs": content.hexdigest(), "taken": taken})


def _holds(
    out: Path, number: int, episodes: Iterator[GivenEpisode], settings: ImportSettings
) -> bool:
    """Take as many episodes as the shard was made from, and say whether they are the same."""
    notes, content = shards.Shard(out, number).notes, hashlib.sha256()
    for episode in islice(episodes, notes["taken"]):
        content.update(episode.digest())
    return notes["inputs"] == content.hexdigest() and (settings.skip_bad or not notes["skipped"])
