"""Make a dataset from a user's own recordings: discover the sources, plan, and execute."""

import os
from collections.abc import Iterable, Mapping, Sized
from contextlib import closing
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.core.files import PathLike, kind_of
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import build
from vidrep.data.dataset import Dataset
from vidrep.importing import appending, given_episodes
from vidrep.importing.discovery.survey import Survey, discover
from vidrep.importing.executing import execute, holds, jobs_for, stamp_of
from vidrep.importing.finishing import claimed, finish
from vidrep.importing.inheriting import composed, recordings_of, settings_for_more
from vidrep.importing.plan import Plan, Planned
from vidrep.importing.settings import OF_FRAMES, OF_LOGS, SIZE, ImportSettings
from vidrep.importing.tables.table_files import TABLES, is_table
from vidrep.noise.diamonds import DiamondField
from vidrep.noise.spec import parse_noise

NOT_IN_REQUEST = ("workers", "skip_bad")  # these may change when an import is resumed


@enough_memory("Give a smaller --size, or fewer --workers.")
def import_data(
    inputs: PathLike | Dataset | Iterable[Any],
    out: PathLike,
    *,
    overwrite: bool = False,
    append: bool = False,
    **settings: Any,
) -> Dataset:
    """Import `inputs` into the folder `out`, resuming if it was stopped, and open the dataset.

    `inputs` is a path or a dataset, several of them, or an iterable of episodes. An episode is an
    array of frames, or a mapping with `frames` and any of `actions`, `rewards`, `labels` (a mapping
    of arrays), `terminated` and `truncated`. `settings` are the fields of `ImportSettings`. With
    `append`, what is new or changed is added to the dataset in `out`. The dataset's `plan` says how
    each source was read, and its `origin` lists what was `skipped` or went `unused`.
    """
    require(not (append and overwrite), "--append keeps what --overwrite replaces. Give one.")
    with closing(_Import(inputs, Path(out), append, build(ImportSettings, settings))) as work:
        if work.base:
            appending.append(work.base, work.survey, work.paths, work.asked, work.write)
        else:
            work.make(Path(out), overwrite)
    return Dataset(out)


def plan_import(
    inputs: PathLike | Dataset | Iterable[Any],
    out: PathLike | None = None,
    *,
    append: bool = False,
    **settings: Any,
) -> Planned:
    """Say how `import_data` would read each source, and write nothing. This is `--dry-run`."""
    folder = None if out is None else Path(out)
    with closing(_Import(inputs, folder, append, build(ImportSettings, settings))) as work:
        plan, sources = work.plan, [each for job in work.jobs.values() for each in job.sources]
        plan.add(chain(sources, (each.source for each in work.episodes)), len(sources))
        plan.check(work.asked)
    skipped: Any = [{"input": name, "reason": reason} for name, reason in plan.skipped.items()]
    return {"sources": plan.entries, "skipped": skipped, "unused": work.survey.unused}


class _Import:
    def __init__(self, inputs: Any, out: Path | None, append: bool, asked: ImportSettings) -> None:
        single = isinstance(inputs, str | os.PathLike | Dataset | Mapping)
        given = [inputs] if single or getattr(inputs, "ndim", 0) == 4 else inputs
        require(
            isinstance(given, Iterable), f"{inputs!r} is neither a path nor episodes. Give one."
        )
        first = next(rest := iter(given), None)
        require(first is not None, "There is nothing to import. Give at least one path or episode.")
        if out and append:
            folders.settle(out)
        base = self.base = Dataset(out) if out and append and folders.is_finished(out) else None
        self.asked, settings = asked, settings_for_more(base, asked) if base else asked
        items, total = chain([first], rest), len(given) if isinstance(given, Sized) else 0
        of_files = isinstance(first, str | os.PathLike | Dataset)
        self.paths = [str(_local_path(item, out)) for item in items] if of_files else []
        require(
            of_files or not asked.episodes,
            "`episodes` selects from a dataset's. Give only those you want.",
        )
        self.survey = self._discover(settings) if of_files else Survey([], settings, [])
        sources, settings = self.survey.sources, self.survey.settings
        if diamonds := parse_noise(settings.noise).diamonds:
            DiamondField(diamonds, settings.shapes()[0], 1, 0)  # refuses any that are too large
        self.jobs = (
            appending.changes(base, sources, asked, set(self.paths))
            if base and sources
            else jobs_for(sources)
        )
        self.episodes = given_episodes.each_of(items, total, settings)
        self.plan = Plan(len(sources))
        if base:
            self.plan.go_on_from(base, appending.staying_types(base, self.jobs))

    def close(self) -> None:
        self.plan.close()

    def _discover(self, settings: ImportSettings) -> Survey:
        paths, base = list(map(Path, self.paths)), self.base
        if base is None:
            return discover(paths, settings)
        if all(map(is_table, paths)):  # they are for the recordings that the dataset was made from
            known = map(Path, recordings_of(base)["paths"])
            paths += [path for path in known if path.exists() and not is_table(path)]
        survey = discover(paths, settings, settled=True)
        # A dataset's frames were chosen and turned already.
        plain = settings_for_more(base, self.asked, inherits=False)
        sources = [replace(x, settings=plain) if x.dataset else x for x in survey.sources]
        names = (settings.given().keys() - self.asked.given().keys()) & {*OF_FRAMES, *OF_LOGS}
        if names and not all(each.dataset for each in sources):
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(names))
            say(f"As when the dataset was made, these apply to new recordings: {flags}.")
        if recordings_of(base).get("lost"):
            say(f"{base.path} does not say which options its recordings had. Give them again.")
        return survey._replace(sources=sources)

    def write(self, work: Path, anew: bool = True) -> list[int]:
        """Make the shards that are new or changed, and return their numbers."""
        if self.paths:
            execute(self.jobs, work, self.survey.settings, self.plan, self.asked)
            return list(self.jobs)
        if anew:
            folders.clear(work)  # episodes pass once, so those of earlier work cannot be compared
        first = len(self.base._shards) if self.base else 0
        return given_episodes.write(self.episodes, work, self.survey.settings, self.plan, first)

    def make(self, out: Path, overwrite: bool) -> None:
        settings = self.survey.settings
        chosen = asdict(replace(settings, size=settings.size or SIZE))
        recorded = {name: value for name, value in chosen.items() if name not in NOT_IN_REQUEST}
        request = {"command": "import", "inputs": self.paths, "settings": recorded}
        with claimed(out, request, overwrite) as work:
            if not folders.is_finished(work):
                count = len(self.write(work, overwrite))
                paths = [path for path in self.paths if not kind_of(Path(path))]
                finish(
                    work,
                    count,
                    self.survey,
                    {**request, "recordings": composed(settings, paths, self.survey.parents)},
                )
            elif not self.paths:
                self.write(work, False)
            else:
                require(
                    self._made(Dataset(work)),
                    f"{out} was made from other inputs, or with --skip-bad. Choose another --out, "
                    "pass --append to add what is new, or pass --overwrite to replace it.",
                )

    def _made(self, dataset: Dataset) -> bool:
        """Say whether a finished dataset is what this import would make."""
        sources, settings = self.survey.sources, self.survey.settings
        if "appended" in dataset.origin:
            return settings.skip_bad or not appending.changes(dataset, sources, ImportSettings())
        for number, job in self.jobs.items():
            # Format 1 read no log but a table beside its recording.
            plain = [
                replace(x, logs=tuple(y for y in x.logs if y.suffix.lower() in TABLES))
                for x in job.sources
            ]
            stamps = [job.stamp] if dataset.plan else [job.stamp, stamp_of(plain)]
            if not any(holds(dataset.path, number, stamp, settings) for stamp in stamps):
                return False
        return len(self.jobs) == len(dataset._shards)


def _local_path(item: Any, out: Path | None) -> Path:
    item = item.path if isinstance(item, Dataset) else item
    require(isinstance(item, str | os.PathLike), "Paths and episodes are mixed. Give one kind.")
    require("://" not in str(item), f"{item} is not a local file. Download it first.")
    path = Path(os.path.abspath(item))  # noqa: PTH100 (resolving a link would lose its side file)
    require(
        not (out and path.resolve().is_relative_to(out.resolve())),
        f"The input {path} lies in --out, which holds the dataset alone. Choose another --out.",
    )
    return path
