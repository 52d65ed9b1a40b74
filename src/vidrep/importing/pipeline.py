"""Make a dataset from a user's own recordings."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core import folders
from vidrep.core.contents import REQUEST
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build
from vidrep.data.action_share import keep_actions
from vidrep.data.columns import ACTION, LABEL, Label
from vidrep.data.dataset import Dataset
from vidrep.data.manifest import finish_dataset
from vidrep.data.shards import Shard
from vidrep.importing.discovery import find_sources
from vidrep.importing.episode_import import import_episodes, try_first
from vidrep.importing.file_import import check_column_names, import_files, try_sources
from vidrep.importing.logs.steps import unmatched
from vidrep.importing.names import matches
from vidrep.importing.offers import accept_offers, say_offers
from vidrep.importing.settings import ImportSettings
from vidrep.importing.storing import note_kinds, note_ranges
from vidrep.noise.diamonds import COVER_LABELS, DiamondField
from vidrep.noise.spec import parse_noise

NOT_IN_REQUEST = ("workers", "skip_bad")  # these may change when an import is resumed
MAX_REMARKS = 10


@enough_memory("Give a smaller --size, or fewer --workers.")
def import_data(
    inputs: PathLike | Iterable[Any], out: PathLike, *, overwrite: bool = False, **settings: Any
) -> Dataset:
    """Import `inputs` into the folder `out`, resuming if it was stopped, and open the dataset.

    `inputs` is a path, several paths, or an iterable of episodes. An episode is an array of
    frames, or a mapping with `frames` and any of `actions`, `rewards`, `labels` (a mapping of
    arrays), `terminated` and `truncated`. `settings` are the fields of `ImportSettings`. What
    `skip_bad` left out is in the dataset's `origin["skipped"]`.
    """
    config, folder = build(ImportSettings, settings), Path(out)
    if diamonds := parse_noise(config.noise).diamonds:
        DiamondField(diamonds, config.shapes()[0], 1, 0)  # refuses diamonds that are too large
    names, config, write = _plan(inputs, folder, config)
    chosen = {n: v for n, v in dataclasses.asdict(config).items() if n not in NOT_IN_REQUEST}
    request = {"command": "import", "inputs": names, "settings": chosen}
    with folders.claim(folder, "dataset", request, overwrite) as work:
        if overwrite and not names:
            folders.clear(work)  # episodes pass once, so those of earlier work cannot be compared
        try:
            count = write(work)
            if not folders.is_finished(work):
                _finish(work, count, config, request)
        except VidrepError:
            # With no work to resume, the corrected command should not need --overwrite.
            if not folders.is_finished(work) and not any(work.glob("shard-*")):
                (work / REQUEST).unlink()
            raise
    return Dataset(folder)


def _plan(
    inputs: PathLike | Iterable[Any], out: Path, settings: ImportSettings
) -> tuple[Sequence[str], ImportSettings, Callable[[Path], int]]:
    """Check all that is cheap. Return the inputs' names and the function that writes the shards."""
    single = isinstance(inputs, str | os.PathLike | Mapping) or getattr(inputs, "ndim", 0) == 4
    given: Any = [inputs] if single else inputs
    require(isinstance(given, Iterable), f"{inputs!r} is neither a path nor episodes. Give one.")
    rest = iter(given)
    first = next(rest, None)
    require(first is not None, "There is nothing to import. Give at least one path or episode.")
    items = chain([first], rest)
    if not isinstance(first, str | os.PathLike):
        total = len(given) if isinstance(given, Sized) else 0
        checked = try_first(items, settings)
        return [], settings, lambda work: import_episodes(checked, total, work, settings)
    paths = [_local_path(item, out) for item in items]
    sources = find_sources(paths, settings)
    settings = accept_offers(sources, settings)
    try_sources(sources, settings)
    say_offers(sources, settings)
    check_column_names(sources, settings)
    return (
        [str(path) for path in paths],
        settings,
        lambda work: import_files(sources, work, settings),
    )


def _local_path(item: Any, out: Path) -> Path:
    require(isinstance(item, str | os.PathLike), "Paths and episodes are mixed. Give one kind.")
    require("://" not in str(item), f"{item} is not a local file. Download it first.")
    path = Path(os.path.abspath(item))  # noqa: PTH100 (resolving a link would lose its side file)
    require(
        not path.resolve().is_relative_to(out.resolve()),
        f"The input {path} lies in --out, which holds the dataset alone. Choose another --out.",
    )
    return path


def _finish(out: Path, count: int, settings: ImportSettings, request: Settings) -> None:
    shards = [Shard(out, number) for number in range(count)]
    skipped = [entry for shard in shards for entry in shard.notes["skipped"]]
    shapes = sorted({tuple(shape) for shard in shards for shape in shard.notes["shapes"]})
    if not shapes:
        raise VidrepError(f"No input can be imported. {skipped[0]['reason']}")
    kinds: dict[str, list[str]] = {}
    ranges: dict[str, list[str]] = {}
    remarks: dict[str, str] = {}
    for shard in shards:
        note_kinds(kinds, shard.notes["columns"])
        note_ranges(ranges, shard.notes.get("ranges", {}))
        remarks = shard.notes["remarks"] | remarks
    for remark, source in islice(remarks.items(), MAX_REMARKS):
        say(f"{source}: {remark}")
    columns = [name.removeprefix(LABEL) for name in kinds]
    for pattern in unmatched(settings, columns):
        say(f"No imported episode has a column {pattern!r}. They have: {', '.join(columns)}.")
    noise = parse_noise(settings.noise)
    distractors = [name for name in columns if matches(name, settings.distractor)]
    cameras = {}
    for place, (name, geometry) in enumerate(settings.cameras().items()):
        others = {
            tuple(x) for shard in shards for x in shard.notes.get("other_shapes", {}).get(name, ())
        }
        sources: Any = tuple(sorted(others) if place else shapes)
        cameras[name] = dataclasses.replace(geometry, sources=sources)
    if settings.action_share is not None:
        keep_actions(out, settings.action_share, [_with_actions(shard) for shard in shards])
    finish_dataset(
        out,
        count,
        cameras,
        labels=dict.fromkeys([*distractors, *COVER_LABELS], Label("distractor")),
        noise=noise.specs(),
        origin={**request, "skipped": skipped},
    )


def _with_actions(shard: Shard) -> NDArray[np.bool_]:
    found = shard.read_columns([ACTION])
    known = (
        found[ACTION].known if found and shard.endings.size else np.zeros(shard.starts[-1], bool)
    )
    return np.diff(np.concatenate([[0], np.cumsum(known)])[shard.starts]) > 0
