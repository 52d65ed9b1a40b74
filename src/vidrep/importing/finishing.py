"""Describe a folder of imported shards in a manifest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core import folders
from vidrep.core.errors import VidrepError
from vidrep.core.progress import say
from vidrep.data.action_share import keep_actions
from vidrep.data.columns import ACTION, LABEL, ColumnType, Label
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import Geometry, Shape
from vidrep.data.manifest import finish_dataset
from vidrep.data.shards import Shard, merged_types
from vidrep.importing.discovery.survey import Survey
from vidrep.importing.names import matches
from vidrep.importing.settings import ImportSettings
from vidrep.noise.diamonds import COVER_LABELS
from vidrep.noise.spec import parse_noise

FEW_CLASSES, MOST_CLASSES, LEAST_REPEATS = 32, 256, 4


@contextmanager
def claimed(folder: Path, request: Mapping[str, object], overwrite: bool) -> Iterator[Path]:
    """A refusal that leaves no work to resume leaves nothing, so the next try needs no flag."""
    work = None
    try:
        with folders.claim(folder, "dataset", request, overwrite) as work:
            yield work
    except VidrepError:
        if work and not folders.is_finished(work) and not any(work.glob("shard-*")):
            folders.remove(work)
        raise


def finish(
    out: Path,
    count: int,
    survey: Survey,
    origin: dict[str, Any],
    base: Dataset | None = None,
    written: Collection[int] | None = None,
) -> None:
    """`base` is the dataset that is appended to, of whose shards only some were `written`."""
    settings, shards = survey.settings, [Shard(out, number) for number in range(count)]
    fresh = [x.notes for number, x in enumerate(shards) if written is None or number in written]
    entries = [entry for each in fresh for entry in each["sources"]]
    skipped = [entry for each in fresh for entry in each["skipped"]]
    if not any(len(shard.endings) for shard in shards):
        folders.clear(out)
        raise VidrepError(f"No input can be imported. {skipped[0]['reason']}")
    met = {entry["name"] for entry in entries} | {entry["input"] for entry in skipped}
    skipped = [*(each for each in origin.get("skipped", ()) if each["input"] not in met), *skipped]
    parents, cameras = survey.parents, {}
    for place, (name, geometry) in enumerate(settings.cameras().items()):
        shapes = (shape for each in entries for shape in each.get("cameras", {}).get(name, ()))
        seen = sorted({(height, width, channels) for height, width, channels in shapes})
        if base:
            stored = list(base.cameras)[place]  # it may be older than names for cameras
            cameras[stored] = _with_sources(base.cameras[stored], seen)
        else:
            earlier = [each.cameras.get(name, each.geometry) if each else None for each in parents]
            cameras[name] = _inherited(geometry, seen, earlier, settings)
    if settings.action_share is not None:
        keep_actions(out, settings.action_share, [_with_actions(shard) for shard in shards])
        shards = [Shard(out, number) for number in range(count)]
    datasets, types = [each for each in (*parents, base) if each], merged_types(shards)
    labels = {name: label for each in datasets for name, label in each.labels.items()}
    named = [name.removeprefix(LABEL) for name in types if name.startswith(LABEL)]
    distractors = [name for name in named if matches(name, settings.distractor)]
    covers = [name for name in COVER_LABELS if name not in labels]
    made = [x for x in datasets if x is not base or x.origin.get("command") != "import"]
    settled = matches(ACTION, settings.discrete) or any(ACTION in each.types for each in made)
    # The components keep their order, and whole numbers that were quantities stay so.
    like = {
        name: replace(own, discrete=own.discrete and before.discrete, components=before.components)
        for name, own in types.items()
        if base and (before := base.types.get(name)) and own.names is None
        if set(before.components or ()) == set(own.components or ())
    }
    types |= like
    if ACTION in types and not settled and _are_quantities(shards, types[ACTION]):
        like[ACTION] = replace(types[ACTION], discrete=False)
    rates = [each["rate"] for each in entries if "rate" in each]
    finish_dataset(
        out,
        count,
        cameras,
        labels=labels | dict.fromkeys([*distractors, *covers], Label("distractor")),
        noise=base.noise if base else _noise(settings, parents),
        origin={**origin, "skipped": skipped, "unused": survey.unused},
        action_repeat=base.action_repeat
        if base
        else mode([x["repeat"] for x in entries if "repeat" in x] or [1]),
        rate=base.rate if base else mode(rates) if len(rates) == len(entries) else None,
        relative={
            *(x for each in entries for x in each.get("relative", ())),
            *(base.relative_components if base else ()),
        },
        like=like,
    )


def _are_quantities(shards: Sequence[Shard], action: ColumnType) -> bool:
    """Whole numbers are classes, unless there are hundreds of them or they hardly ever repeat."""
    if not action.discrete or action.names is not None:
        return False
    columns = [column for each in shards for column in each.read_columns([ACTION]).values()]
    distinct = len(np.unique(np.concatenate([np.unique(x.values[x.known]) for x in columns])))
    rows = sum(int(each.known.sum()) for each in columns)
    if distinct <= min(MOST_CLASSES, max(FEW_CLASSES, rows / LEAST_REPEATS)):
        return False
    say(
        f"The action has {distinct:,} different whole numbers in {rows:,} steps, so it is read as "
        "with --continuous action. If they are classes, import with --discrete action."
    )
    return True


def _inherited(
    geometry: Geometry,
    seen: list[Shape],
    earlier: Sequence[Geometry | None],
    settings: ImportSettings,
) -> Geometry:
    """Let an encoder of a dataset's copy take the original frames too, if one crop gives them."""
    own = replace(geometry, sources=tuple(seen))
    known = [each for each in earlier if each]
    views = {(each.crop, each.pad) if each else (None, geometry.pad) for each in earlier}
    if not known or len(views) > 1 or geometry.crop or settings.bgr or settings.flip:
        return own
    [(crop, pad)] = views
    height, width, _ = geometry.shape
    stretched = any(each.shape[0] * width != each.shape[1] * height for each in known)
    if stretched and (pad or geometry.pad):
        return own
    sources = tuple(dict.fromkeys(shape for each in known for shape in each.sources))
    return _with_sources(Geometry(geometry.shape, crop, pad, sources), [] if crop else seen)


def _with_sources(geometry: Geometry, seen: list[Shape]) -> Geometry:
    new = [shape for shape in seen if shape not in geometry.accepted]
    return replace(geometry, sources=(*geometry.sources, *new))


def _noise(settings: ImportSettings, parents: Sequence[Dataset | None]) -> list[str]:
    """Return the noise that is asked for, and what of their own all the sources have."""
    asked = parse_noise(settings.noise).specs()
    kinds = {spec.partition(":")[0] for spec in asked}
    lists = [each.noise if each else [] for each in parents]
    kept = []
    for spec in dict.fromkeys(spec for each in lists for spec in each):
        if not all(spec in each for each in lists):
            say(f"Only some of the inputs have the noise {spec}, so it is not recorded.")
        elif spec.partition(":")[0] not in kinds:
            kept.append(spec)
    return [*kept, *asked]


def _with_actions(shard: Shard) -> NDArray[np.bool_]:
    found = shard.read_columns([ACTION])
    known = (
        found[ACTION].known if found and shard.endings.size else np.zeros(shard.frame_count, bool)
    )
    return np.diff(np.concatenate([[0], np.cumsum(known)])[shard.starts]) > 0
