"""Import files into shards, several at a time, keeping the shards that are already there."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from vidrep.core import folders
from vidrep.core.contents import own_files
from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.core.processes import core_count
from vidrep.core.progress import progress
from vidrep.core.settings import digest
from vidrep.data import shards
from vidrep.data.columns import LABEL
from vidrep.importing.logs.steps import unmatched
from vidrep.importing.recording import Reading, Source
from vidrep.importing.resizing import Resizer, upright_shape
from vidrep.importing.settings import ImportSettings
from vidrep.importing.storing import BadSource, Importer, Meter

# A shard is the work that a kill can lose. Diamonds are seeded by shard, so these shape datasets.
SHARD_SOURCES = 256
SHARD_BYTES = 32 << 20

# Opening a tiny file takes as long as importing it, so only the first few get a trial.
TRIAL_SOURCES = 32
TRIAL_BYTES = 1 << 20
MAX_DECODER_THREADS = 16  # FFmpeg's own ceiling; each holds frames


def try_sources(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Raise what the start of each source shows to be wrong, before anything is written."""
    errors = []
    with closing(Reading(settings)) as reading:
        for number, source in enumerate(sources):
            if number and not errors and source.files == sources[number - 1].files:
                continue  # another episode of the same files
            try:
                for file in source.files:
                    require(
                        os.access(file, os.R_OK),
                        f"{file} cannot be read. Check its permissions, and that it is no broken "
                        "link.",
                    )
                if settings.skip_bad or number < TRIAL_SOURCES or source.size >= TRIAL_BYTES:
                    _try_source(source, reading)
            except VidrepError as error:
                if not settings.skip_bad:
                    raise _with_way_out(error, len(sources)) from error
                errors.append(error)
            else:
                if settings.skip_bad:
                    return
    if errors:
        raise VidrepError(f"No input can be imported. {errors[0]}")


def check_column_names(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Refuse a misspelt column, reading no more sources than it takes to meet every name."""
    names: dict[str, None] = {}
    for source in sources:
        if not unmatched(settings, names):
            return
        with (
            suppress(VidrepError),
            closing(Reading(settings)) as reading,
            closing(source.read(reading)) as recordings,
        ):
            for recording in islice(recordings, 1):
                names |= dict.fromkeys(n.removeprefix(LABEL) for n in recording.steps.columns)
    if patterns := unmatched(settings, names):
        raise unknown_name("column", patterns[0], names)


def _try_source(source: Source, reading: Reading) -> None:
    settings = reading.settings
    resizer = Resizer(next(iter(settings.cameras().values())))
    with closing(source.read(reading)) as recordings:
        for recording in recordings:
            replace(recording.steps, origin=recording.steps.origin or source.name).typed(settings)
            for picture in recording.pictures:
                resizer.check(source.name, upright_shape(picture))
                require(
                    settings.fps is None or picture.time is not None,
                    f"{source.name} has no timestamps, which --fps needs. Use --stride.",
                )
                return


def import_files(sources: Sequence[Source], out: Path, settings: ImportSettings) -> int:
    """Write the shards that `out` lacks, and return how many it has."""
    groups = _group(sources)
    stamps = [_stamp(group) for group in groups]
    pending = [n for n, stamp in enumerate(stamps) if not _is_done(out, n, stamp, settings)]
    if folders.is_finished(out):
        require(
            not pending and not shards.has_shard(out, len(groups)),
            f"{out} was made from other inputs, or with --skip-bad. "
            "Choose another --out, or pass --overwrite to replace it.",
        )
        return len(groups)
    wanted = {path for n in set(range(len(groups))) - set(pending) for path in shards.paths(out, n)}
    for path in sorted(set(own_files(out, "dataset")) - wanted, reverse=True):  # each index first
        path.unlink()

    workers = settings.workers or core_count()
    threads = min(max(workers // max(len(pending), 1), 1), MAX_DECODER_THREADS)
    stop = threading.Event()
    meters = {number: Meter(stop) for number in pending}

    def write(number: int) -> None:
        meter = meters[number]
        with (
            shards.write_shard(out, number, *settings.shapes()) as writer,
            closing(Reading(settings, threads)) as reading,
        ):
            writer.notes["inputs"] = stamps[number]
            importer = Importer(writer, number, settings, meter)
            for source in groups[number]:
                meter.share, meter.current = 0.0, source.size
                try:
                    importer.add(source, reading)
                except BadSource as error:
                    raise _with_way_out(error, len(sources)) from error
                meter.current, meter.finished = 0, meter.finished + source.size

    total = max(sum(source.size for source in sources), 1)
    earlier = total - sum(source.size for number in pending for source in groups[number])
    shown = 100 * earlier // total
    with ThreadPoolExecutor(workers) as pool, progress("Importing (%)", 100, shown) as advance:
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
    return len(groups)


def _group(sources: Sequence[Source]) -> list[list[Source]]:
    groups: list[list[Source]] = []
    size = 0
    for source in sources:
        if not groups or len(groups[-1]) == SHARD_SOURCES or size + source.size > SHARD_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.size
    return groups


def _stamp(group: Sequence[Source]) -> str:
    """Name the present state of the files, so that a shard of older ones is never reused."""
    states = [(str(file), _state(file)) for source in group for file in source.files]
    return digest([[source.name for source in group], states])


def _state(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _is_done(out: Path, number: int, stamp: str, settings: ImportSettings) -> bool:
    if not shards.has_shard(out, number):
        return False
    notes = shards.Shard(out, number).notes
    return notes["inputs"] == stamp and (settings.skip_bad or not notes["skipped"])


def _with_way_out(error: VidrepError, sources: int) -> VidrepError:
    hint = " To import the other inputs without it, pass --skip-bad." if sources > 1 else ""
    return VidrepError(f"{error}{hint}")
