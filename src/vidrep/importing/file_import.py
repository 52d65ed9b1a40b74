"""Import files into shards, several at a time, keeping the shards that are already there."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from vidrep.core import folders
from vidrep.core.contents import own_paths
from vidrep.core.errors import require
from vidrep.core.processes import core_count
from vidrep.core.progress import progress
from vidrep.data import shards
from vidrep.importing.recording import Reading, Source
from vidrep.importing.settings import ImportSettings
from vidrep.importing.stamps import shard_stamp
from vidrep.importing.storing import BadSource, Importer, Kept, Meter
from vidrep.importing.trials import with_way_out

# A shard is the work that a kill can lose. Diamonds are seeded by shard, so these shape datasets.
SHARD_SOURCES = 256
SHARD_BYTES = 32 << 20
LEVEL = 1  # of Zstandard. A camera's frames take half the time of level 3, and 0.4% more room.
MAX_DECODER_THREADS = 16  # FFmpeg's own ceiling; each holds frames


class Job(NamedTuple):
    """What goes into one shard."""

    stamp: str
    parts: Sequence[Source | Kept]


def import_files(sources: Sequence[Source], out: Path, settings: ImportSettings) -> int:
    """Write the shards that `out` lacks, and return how many it has."""
    groups = grouped(sources)
    if not folders.is_finished(out):
        write_shards(dict(enumerate(Job(shard_stamp(g), g) for g in groups)), out, settings)
        return len(groups)
    same = [
        _is_done(out, number, shard_stamp(group), settings)
        or (
            _is_done(out, number, shard_stamp(group, all_logs=False), settings)
            and "sources" not in shards.Shard(out, number).notes
        )
        for number, group in enumerate(groups)
    ]
    require(all(same) and not shards.has_shard(out, len(groups)), other_inputs(out))
    return len(groups)


def other_inputs(out: Path) -> str:
    return (
        f"{out} was made from other inputs, or with --skip-bad. Choose another --out, pass "
        "--append to add what is new, or pass --overwrite to replace it."
    )


def write_shards(jobs: Mapping[int, Job], out: Path, settings: ImportSettings) -> None:
    """Leave `out` with these shards and no others."""
    pending = [n for n, job in jobs.items() if not _is_done(out, n, job.stamp, settings)]
    wanted = {path for n in jobs.keys() - pending for path in shards.paths(out, n)}
    for path in sorted(set(own_paths(out)) - wanted, reverse=True):  # each index first
        path.unlink()

    workers = settings.workers or core_count()
    threads = min(max(workers // max(len(pending), 1), 1), MAX_DECODER_THREADS)
    stop = threading.Event()
    meters = {number: Meter(stop) for number in pending}
    sources = {n: [x for x in job.parts if isinstance(x, Source)] for n, job in jobs.items()}

    def write(number: int) -> None:
        meter = meters[number]
        with (
            shards.write_shard(out, number, *settings.shapes(), level=LEVEL) as writer,
            closing(Reading(settings, threads)) as reading,
        ):
            writer.notes["inputs"] = jobs[number].stamp
            writer.notes["taken"] = len(sources[number])
            importer = Importer(writer, number, settings, meter)
            for part in jobs[number].parts:
                if isinstance(part, Kept):
                    importer.copy(part)
                    continue
                meter.share, meter.current = 0.0, part.size
                try:
                    importer.add(part, reading)
                except BadSource as error:
                    raise with_way_out(str(error), sum(map(len, sources.values()))) from error
                meter.current, meter.finished = 0, meter.finished + part.size

    sizes = {number: sum(source.size for source in own) for number, own in sources.items()}
    total = max(sum(sizes.values()), 1)
    earlier = total - sum(sizes[number] for number in pending)
    shown = 100 * earlier // total
    with ThreadPoolExecutor(workers) as pool, progress("Importing", 100, "%", shown) as advance:
        try:
            running = {pool.submit(write, number) for number in pending}
            while running:
                ended, running = wait(running, 0.25, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                percent = int(100 * (earlier + sum(each.done for each in meters.values())) / total)
                advance(percent - shown)
                shown = percent
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def grouped(sources: Sequence[Source]) -> list[list[Source]]:
    groups: list[list[Source]] = []
    size = 0
    for source in sources:
        if not groups or len(groups[-1]) == SHARD_SOURCES or size + source.size > SHARD_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.size
    return groups


def _is_done(out: Path, number: int, stamp: str, settings: ImportSettings) -> bool:
    if not shards.has_shard(out, number):
        return False
    notes = shards.Shard(out, number).notes
    return notes.get("inputs") == stamp and (settings.skip_bad or not notes["skipped"])
