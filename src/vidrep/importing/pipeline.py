"""Make a dataset from a user's own recordings."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import REQUEST, PathLike, kind_of
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import build
from vidrep.data.dataset import Dataset
from vidrep.importing import appending
from vidrep.importing.changes import Changes
from vidrep.importing.discovery import Survey, is_table
from vidrep.importing.episode_import import import_episodes, try_first
from vidrep.importing.file_import import import_files, other_inputs, write_shards
from vidrep.importing.finishing import datasets_among, finish
from vidrep.importing.logs.attaching import with_keys_spelt_out
from vidrep.importing.offers import accept_offers, say_offers
from vidrep.importing.settings import SIZE, ImportSettings
from vidrep.importing.trials import check_column_names, try_sources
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
    `append`, what is new or changed is added to the dataset in `out`. The dataset's `origin` lists
    what was `skipped`, and the files that went `unused`.
    """
    config, folder = build(ImportSettings, settings), Path(out)
    require(not (append and overwrite), "--append keeps what --overwrite replaces. Give one.")
    base = Dataset(folder) if append and folders.is_finished(folder) else None
    single = isinstance(inputs, str | os.PathLike | Dataset | Mapping)
    given: Any = [inputs] if single or getattr(inputs, "ndim", 0) == 4 else inputs
    require(isinstance(given, Iterable), f"{inputs!r} is neither a path nor episodes. Give one.")
    rest = iter(given)
    first = next(rest, None)
    require(first is not None, "There is nothing to import. Give at least one path or episode.")
    items = chain([first], rest)
    if isinstance(first, str | os.PathLike | Dataset):
        paths = [_local_path(item, folder) for item in items]
        if base:
            _append_files(paths, base, config)
        else:
            _import_files(paths, folder, config, overwrite)
    else:
        total = len(given) if isinstance(given, Sized) else 0
        _import_episodes(items, total, folder, config, overwrite, base)
    return Dataset(folder)


def _local_path(item: Any, out: Path) -> Path:
    item = item.path if isinstance(item, Dataset) else item
    require(isinstance(item, str | os.PathLike), "Paths and episodes are mixed. Give one kind.")
    require("://" not in str(item), f"{item} is not a local file. Download it first.")
    path = Path(os.path.abspath(item))  # noqa: PTH100 (resolving a link would lose its side file)
    require(
        not path.resolve().is_relative_to(out.resolve()),
        f"The input {path} lies in --out, which holds the dataset alone. Choose another --out.",
    )
    return path


def _import_files(paths: list[Path], out: Path, settings: ImportSettings, overwrite: bool) -> None:
    survey = Survey(paths, settings)
    settings = accept_offers(survey.sources, settings)
    sources, unused = survey.with_logs(settings)
    settings = with_keys_spelt_out(sources, settings)
    parents = datasets_among(sources)
    _check_diamonds(settings)
    try_sources(sources, settings)
    check_column_names(sources, settings)
    say_offers(sources, settings)

    def write(work: Path) -> int:
        if folders.is_finished(work) and "appended" in (done := Dataset(work)).origin:
            require(
                settings.skip_bad or not Changes(done, sources, settings).jobs, other_inputs(out)
            )
            return len(done._shards)
        return import_files(sources, work, settings)

    _make(out, list(map(str, paths)), settings, overwrite, write, parents, unused)


def _append_files(paths: list[Path], base: Dataset, asked: ImportSettings) -> None:
    names = list(map(str, paths))
    if all(map(is_table, paths)):  # they are for the recordings that the dataset was made from
        earlier = (base.origin, *base.origin.get("appended", ()))
        known = dict.fromkeys(Path(name) for each in earlier for name in each.get("inputs", ()))
        paths += [path for path in known if path.exists() and not is_table(path)]
    only_datasets = all(kind_of(path) for path in paths)
    settings = appending.appending_settings(base, asked, only_datasets)
    sources, unused = Survey(paths, settings).with_logs(settings)
    appending.say_inherited(settings, asked)
    settings = with_keys_spelt_out(sources, settings, appending.earlier_settings(base))
    parents, changes = datasets_among(sources, base), Changes(base, sources, settings)
    if not settings.skip_bad:
        try_sources([*changes.updated, *changes.added], settings)
    if asked.action:
        check_column_names(sources, settings)
    say_offers(changes.added, settings)

    def write(work: Path) -> list[int]:
        if changes.jobs:
            say(f"{len(changes.added):,} inputs are new, and {len(changes.updated):,} changed.")
        write_shards(changes.jobs, work, settings)
        return list(changes.jobs)

    appending.append(base, settings, write, parents, names, unused)


def _import_episodes(
    episodes: Iterator[Any],
    total: int,
    out: Path,
    settings: ImportSettings,
    overwrite: bool,
    base: Dataset | None,
) -> None:
    require(not settings.episodes, "`episodes` selects from a dataset's. Give only those you want.")
    settings = appending.appending_settings(base, settings) if base else settings
    _check_diamonds(settings)
    checked, first = try_first(episodes, settings), len(base._shards) if base else 0

    def write(work: Path) -> int:
        if overwrite or base:
            folders.clear(work)  # episodes pass once, so those of earlier work cannot be compared
        return import_episodes(checked, total, work, settings, first)

    if base:
        appending.append(base, settings, lambda work: range(first, write(work)), [None], [], [])
    else:
        _make(out, [], settings, overwrite, write, [None], [])


def _check_diamonds(settings: ImportSettings) -> None:
    if diamonds := parse_noise(settings.noise).diamonds:
        DiamondField(diamonds, settings.shapes()[0], 1, 0)  # refuses diamonds that are too large


def _make(
    out: Path,
    names: Sequence[str],
    settings: ImportSettings,
    overwrite: bool,
    write: Callable[[Path], int],
    parents: Sequence[Dataset | None],
    unused: Sequence[str],
) -> None:
    """`write` makes the shards that a folder lacks, and returns how many it has."""
    chosen = asdict(replace(settings, size=settings.size or SIZE))
    recorded = {name: value for name, value in chosen.items() if name not in NOT_IN_REQUEST}
    request = {"command": "import", "inputs": names, "settings": recorded}
    with folders.claim(out, "dataset", request, overwrite) as work:
        try:
            count = write(work)
            if not folders.is_finished(work):
                finish(work, count, settings, {**request, "unused": unused}, parents)
        except VidrepError:
            # With no work to resume, the corrected command should not need --overwrite.
            if not folders.is_finished(work) and not any(work.glob("shard-*")):
                (work / REQUEST).unlink()
            raise
