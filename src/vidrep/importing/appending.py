"""Compare sources with a finished dataset's plan, and add those that are new or changed.

The dataset stays as it was until the larger one is whole.
"""

import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from vidrep.core import folders
from vidrep.core.contents import own, own_paths
from vidrep.core.errors import require
from vidrep.core.files import REQUEST, read_document
from vidrep.core.migrations import asked_in
from vidrep.core.progress import say
from vidrep.core.settings import build, digest
from vidrep.data import shards
from vidrep.data.columns import ACTION, GUESS, SOURCE, ColumnType
from vidrep.data.dataset import Dataset
from vidrep.data.shard_notes import Entry
from vidrep.importing.discovery.logs import Assigner
from vidrep.importing.discovery.survey import Survey
from vidrep.importing.executing import Job, jobs_for, stamp_of
from vidrep.importing.finishing import claimed, finish
from vidrep.importing.formats.own_datasets import stored_film
from vidrep.importing.inheriting import recordings_of, with_given
from vidrep.importing.settings import OF_FRAMES, OF_LOGS, ImportSettings
from vidrep.importing.source import Reading, Recording, Source
from vidrep.importing.storing import Kept
from vidrep.importing.tables.table_files import is_table
from vidrep.importing.takes import frames_stamp, steps_stamp


def changes(
    dataset: Dataset, sources: Sequence[Source], asked: ImportSettings, paths: Collection[str] = ()
) -> dict[int, Job]:
    """Return the shards that must be written, by number. `paths` are those that were given."""
    stored, first = [], 0
    for shard in dataset._shards:
        entries, start = (
            shard.notes.get("sources") or _told_by_files(dataset, first, shard, sources),
            0,
        )
        stored.append(
            [(first, Kept(shard, range(start, start := start + x["episodes"]), x)) for x in entries]
        )
        first += len(shard.endings)
    known = {kept.entry["name"]: kept.entry for held in stored for _, kept in held}
    unmet = {each.name: each for each in _with_earlier_logs(dataset, sources, known)}
    jobs = {}
    for number, held in enumerate(stored):
        parts = []
        for first, kept in held:
            source = unmet.pop(kept.entry["name"], None)
            named = bool(source and any(str(log) in paths for log in source.logs))
            parts.append((source and _renewed(dataset, first, source, kept, asked, named), kept))
        if (job := Job("", parts)).sources:
            jobs[number] = job._replace(stamp=stamp_of(job.sources))
    jobs |= jobs_for(list(unmet.values()), len(stored))
    for number, job in jobs.items():
        options = [replace(x.settings, workers=None, skip_bad=False).given() for x in job.sources]
        jobs[number] = job._replace(stamp=digest([dataset.fingerprint, job.stamp, options]))
    return jobs


def staying_types(dataset: Dataset, jobs: Mapping[int, Job]) -> dict[str, ColumnType]:
    """Return the types of the columns that are not replaced altogether."""
    staying = set[str]()
    for number, shard in enumerate(dataset._shards):
        if number not in jobs:
            staying |= shard.types.keys()
        for kept in (x for source, x in jobs.get(number, Job("", [])).parts if x and not source):
            span = slice(*shard.starts[[kept.episodes.start, kept.episodes.stop]])
            staying |= {name for name, x in shard.all_columns.items() if x.known[span].any()}
    staying |= {ACTION} if GUESS in staying else set()
    return {n: x for n, x in shards.merged_types(dataset._shards).items() if n in staying}


def _told_by_files(
    dataset: Dataset, first: int, shard: shards.Shard, sources: Sequence[Source]
) -> list[Entry]:
    """Format 1 lists no sources, but has the file of each frame."""
    names = {str(source.files[0]): source.name for source in sources if not source.tags}
    owners, options = [""], recordings_of(dataset)["options"]
    for episode in dataset.episodes[first : first + len(shard.endings)]:
        file = (episode.sources or [""])[0] if SOURCE in shard.types else ""
        folder = file.rpartition("/")[0]  # an episode may begin at a later image of a source
        owners.append(names.get(file) or (folder if folder == owners[-1] else file))
    whole = options.keys().isdisjoint(("stride", "fps", "noise"))
    return [{"name": n, "episodes": len(list(x)), "whole": whole} for n, x in groupby(owners[1:])]


def _with_earlier_logs(
    dataset: Dataset, sources: Sequence[Source], known: dict[str, Entry]
) -> list[Source]:
    """A log that was given by a path of its own is not found again beside its recording."""
    found, tables = {each.name: each for each in sources}, set()
    given = {path for path in map(Path, recordings_of(dataset)["paths"]) if is_table(path)}
    logged = {name for name, entry in known.items() if entry.get("steps")}
    lacking = [each for each in sources if not each.logs and each.name in logged]
    for source in lacking:
        entry = known[source.name]
        logs = tuple(map(Path, entry.get("logs", ())))
        if logs and "shared" not in entry and all(map(Path.exists, logs)):
            found[source.name] = replace(source, logs=logs)
        else:
            tables |= set(logs) or given
    if tables:
        assigner = Assigner([found[each.name] for each in lacking], tables, lacking[0].settings)
        for table in sorted(filter(Path.is_file, tables)):
            assigner.assign_table(table, None, by_place=False)
        found |= {each.name: each for each in assigner.sources}
    return list(found.values())


def _renewed(
    dataset: Dataset, first: int, source: Source, kept: Kept, asked: ImportSettings, named: bool
) -> Source | None:
    """Return the source to import in place of what is stored, if it has changed.

    It is read as before. Only a log that is new, changed or `named` takes this command's options.
    """
    entry, now, planned = kept.entry, source.settings, "format" in kept.entry
    episodes = [dataset.episodes[first + number] for number in kept.episodes]
    span = slice(*dataset.starts[[first + kept.episodes.start, first + kept.episodes.stop]])
    acted, guessed = (
        n in dataset.types and dataset.column(n).known[span].any() for n in (ACTION, GUESS)
    )
    earlier = recordings_of(dataset)
    options = entry.get("options", {}) if planned else earlier["options"]
    given = {name: x for name, x in asked.given().items() if name in OF_LOGS}
    new_frames = entry.get("frames") not in (None, frames_stamp(source))
    if planned or not entry.get("steps"):
        new_log = bool(source.logs) and steps_stamp(source) != entry.get("steps")
    else:  # format 2 hashed the options too, and did not store them
        written = kept.shard.index_path.stat().st_mtime
        new_log = any(max(x.stat().st_mtime, x.stat().st_ctime) > written for x in source.logs)
    new_log |= named and digest(options | given) != digest(options)
    new_log |= bool(asked.action and not acted and (source.logs or source.cameras is not None))
    if not (new_frames or new_log):
        return None
    if earlier.get("lost") and not planned and (new_frames or (acted and not named)):
        say(f"{source.name} has changed, but stays as it is. How it was read is not recorded.")
        return None
    fixed = OF_FRAMES + OF_LOGS * bool(entry.get("steps") or not new_log)
    settings = {name: x for name, x in now.given().items() if name not in fixed}
    settings |= {name: x for name, x in options.items() if name in fixed}
    settings = with_given(settings, given if new_log else {})
    source = replace(
        source, settings=build(ImportSettings, settings), had_actions=bool(acted or guessed)
    )
    if new_frames or not (entry.get("whole") and source.logs):
        return source

    def replay(reading: Reading, read: Callable[[Reading], Recording] = source.read) -> Recording:
        """Every frame is stored, so only the log has to be read."""
        recording, films = read(reading), []
        for film, camera in zip(recording.films, dataset.cameras, strict=True):
            again = stored_film(episodes, camera, True)
            films.append(again if film.rough else again._replace(survey=film.survey))
        return recording._replace(films=films)

    return replace(source, read=replay)


def append(
    dataset: Dataset,
    survey: Survey,
    paths: Sequence[str],
    asked: ImportSettings,
    write: Callable[[Path], Collection[int]],
) -> None:
    """`write` makes the shards that are new or changed in a folder, and returns their numbers."""
    folder = dataset.path
    request = asked_in(read_document(folder / REQUEST, "dataset"))
    with claimed(folder, request, overwrite=True) as work:
        require(
            Dataset(folder).fingerprint == dataset.fingerprint,
            f"{folder} was changed meanwhile. Repeat the command.",
        )
        written = set(write(work))
        notes = [shards.Shard(work, number).notes for number in sorted(written)]
        if all(each["taken"] == len(each["skipped"]) for each in notes):
            for entry in (entry for each in notes for entry in each["skipped"]):
                say(f"Skipped: {entry['reason']}")
            again = " To read a log with other options, give the log's own path."
            say(f"Nothing is new to {folder}." + again * bool(asked.given().keys() & set(OF_LOGS)))
            folders.remove(work)
            return
        replaced = {path.name for number in written for path in shards.paths(work, number)}
        for path in own_paths(folder):
            if path.name not in replaced:
                _share(path, own(work, path.name))
        sizes = {"episodes": len(dataset.episodes), "frames": len(dataset.frames)}
        step = {"inputs": list(paths), "before": {"fingerprint": dataset.fingerprint, **sizes}}
        # The next logs are likely to have the same columns, but each has an offset of its own.
        lasting = {n: x for n, x in asked.given().items() if n in OF_LOGS and n != "log_offset"}
        earlier = recordings_of(dataset)
        recordings = {
            **earlier,
            "options": with_given(earlier["options"], lasting),
            "paths": list(dict.fromkeys([*earlier["paths"], *paths])),
        }
        history = [*dataset.origin.get("appended", ()), step]
        origin = {**dataset.origin, "appended": history, "recordings": recordings}
        finish(work, max(len(dataset._shards), max(written) + 1), survey, origin, dataset, written)
        dataset.close()


def _share(old: Path, new: Path) -> None:
    if old.is_dir():  # the encoder of `label`
        new.mkdir(exist_ok=True)
        for path in old.iterdir():
            _share(path, new / path.name)
        return
    new.unlink(missing_ok=True)
    try:
        os.link(old, new)
    except OSError:  # FAT and some network drives have no links
        shutil.copyfile(old, new)
