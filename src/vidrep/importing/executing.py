"""Plan and write shards, several at a time, keeping those that are already there."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from vidrep.core.contents import own_paths
from vidrep.core.processes import core_count
from vidrep.core.progress import progress
from vidrep.core.settings import digest
from vidrep.data import shards
from vidrep.importing.plan import Plan
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Reading, Source
from vidrep.importing.storing import Kept, Storer
from vidrep.importing.takes import file_states

# A shard is the work that a kill can lose. Diamonds are seeded by shard, so these shape datasets.
SHARD_SOURCES = 256
SHARD_BYTES = 32 << 20
LEVEL = 1  # of Zstandard. A camera's frames take half the time of level 3, and 0.4% more room.
MAX_DECODER_THREADS = 16  # FFmpeg's own ceiling; each holds frames


class Job(NamedTuple):
    """What goes into one shard."""

    stamp: str
    parts: Sequence[tuple[Source | None, Kept | None]]
    """Each is a source to import, or else what is stored of it."""

    @property
    def sources(self) -> list[Source]:
        return [source for source, _ in self.parts if source]


def stamp_of(sources: Sequence[Source]) -> str:
    files = (file for source in sources for file in (*source.files, *source.logs))
    return digest([[source.name for source in sources], file_states(files)])


def jobs_for(sources: Sequence[Source], first: int = 0) -> dict[int, Job]:
    groups: list[list[Source]] = []
    size = 0
    for source in sources:
        if not groups or len(groups[-1]) == SHARD_SOURCES or size + source.size > SHARD_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.size
    return {n: Job(stamp_of(own), [(x, None) for x in own]) for n, own in enumerate(groups, first)}


def holds(folder: Path, number: int, stamp: str, settings: ImportSettings) -> bool:
    """Say whether a shard was made from the same inputs."""
    notes = shards.Shard(folder, number).notes if shards.has_shard(folder, number) else {}
    return notes.get("inputs") == stamp and (settings.skip_bad or not notes["skipped"])


def is_resumable(folder: Path, number: int) -> bool:
    """The shards of formats 1 and 2 have no plan, so an unfinished import writes them again."""
    return shards.has_shard(folder, number) and "shapes" not in shards.Shard(folder, number).notes


def execute(
    jobs: Mapping[int, Job], work: Path, settings: ImportSettings, plan: Plan, asked: ImportSettings
) -> None:
    """Leave `work` with these shards and no others."""
    done = [
        n for n, x in jobs.items() if is_resumable(work, n) and holds(work, n, x.stamp, settings)
    ]
    pending = {number: job for number, job in jobs.items() if number not in done}
    for number in done:
        plan.recall(shards.Shard(work, number))
    sources = [source for job in pending.values() for source in job.sources]
    plan.add(sources, len(sources))
    plan.check(asked)
    plan.tell()
    wanted = {path for number in done for path in shards.paths(work, number)}
    for path in sorted(set(own_paths(work)) - wanted, reverse=True):  # each index first
        path.unlink()

    workers, stop = settings.workers or core_count(), threading.Event()
    threads = min(max(workers // max(len(pending), 1), 1), MAX_DECODER_THREADS)
    stored = dict.fromkeys(pending, 0)

    def write(number: int) -> None:
        def tick() -> None:
            stored[number] += 1
            if stop.is_set():
                raise CancelledError

        job, shapes = jobs[number], settings.shapes()
        with (
            shards.write_shard(work, number, *shapes, level=LEVEL) as writer,
            closing(Reading(threads)) as reading,
        ):
            writer.notes.update({"inputs": job.stamp, "taken": len(job.sources)})
            storer = Storer(writer, number, settings, plan, tick)
            for source, kept in job.parts:
                if not (source and storer.add(source, plan.take(source), reading)) and kept:
                    storer.copy(kept)

    total, shown = sum(entry["length"] for entry in plan.entries), 0
    with ThreadPoolExecutor(workers) as pool, progress("Importing", total, "frames") as advance:
        try:
            running = {pool.submit(write, number) for number in pending}
            while running:
                ended, running = wait(running, 0.25, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                advance(-shown + (shown := sum(stored.values())))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
