"""Import episodes that a Python program hands over, one at a time."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.progress import progress, say
from vidrep.data import shards
from vidrep.importing.arrays.lazy import flatten, is_plain
from vidrep.importing.arrays.recordings import read_arrays
from vidrep.importing.executing import holds, is_resumable
from vidrep.importing.formats.minari_datasets import episode_arrays
from vidrep.importing.plan import Plan
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Reading, Source, failing
from vidrep.importing.storing import Storer

SHARD_FRAMES = 16384


class GivenEpisode:
    """An episode as a source, with a hash of its content in place of files to compare."""

    def __init__(self, number: int, episode: Any, settings: ImportSettings) -> None:
        name, self._arrays = f"episode {number}", {}
        if hasattr(episode, "observations"):
            episode = episode_arrays(episode)
        try:
            self._arrays = flatten(
                name, episode if isinstance(episode, Mapping) else {"frames": episode}
            )
            read = partial(read_arrays, name, self._arrays, file=None)
        except VidrepError as error:
            read = partial(failing(error))
        self.source = Source(name, (), 0, read, "arrays", settings=settings)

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


def each_of(
    episodes: Iterable[Any], total: int, settings: ImportSettings
) -> Iterator[GivenEpisode]:
    """`total` is 0 if their number is unknown."""
    with progress("Importing", total, "episodes") if total else nullcontext() as advance:
        for number, episode in enumerate(episodes):
            yield GivenEpisode(number, episode, settings)
            if advance:
                advance()


def write(
    episodes: Iterator[GivenEpisode], work: Path, settings: ImportSettings, plan: Plan, first: int
) -> list[int]:
    """Write the shards from `first` on that `work` lacks, and return the numbers of them all."""
    other = f"{work} was made from other episodes. Choose another folder, or pass overwrite=True."
    number, finished = first, folders.is_finished(work)
    for episode in episodes:
        remaining, content = chain([episode], episodes), hashlib.sha256()
        if finished or is_resumable(work, number):
            require(shards.has_shard(work, number), other)
            for each in islice(remaining, (shard := shards.Shard(work, number)).notes["taken"]):
                content.update(each.digest())
            require(holds(work, number, content.hexdigest(), settings), other)
            plan.recall(shard)
        else:
            shards.paths(work, number)[1].unlink(missing_ok=True)
            with shards.write_shard(work, number, *settings.shapes()) as writer:
                storer, taken = Storer(writer, number, settings, plan), 0
                while writer.frames < SHARD_FRAMES and (given := next(remaining, None)):
                    storer.add(given.source, plan.judge(given.source, Reading()), Reading())
                    content.update(given.digest())
                    taken += 1
                writer.notes.update({"inputs": content.hexdigest(), "taken": taken})
        number += 1
    require(not shards.has_shard(work, number), other)
    plan.tell()
    if plan.entries and (error := plan.misnamed(settings)):
        say(str(error))
    return list(range(first, number))
