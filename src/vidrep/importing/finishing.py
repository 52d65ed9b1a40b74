"""Describe a folder of imported shards in a manifest, and tell the user what was found."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.core.progress import say
from vidrep.data.action_share import keep_actions
from vidrep.data.columns import ACTION, Label
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import Geometry, Shape
from vidrep.data.manifest import finish_dataset
from vidrep.data.shards import Shard
from vidrep.importing.logs.steps import unmatched
from vidrep.importing.names import matches
from vidrep.importing.notes import check_agreement, say_notes, source_shapes
from vidrep.importing.recording import Source
from vidrep.importing.settings import ImportSettings
from vidrep.noise.diamonds import COVER_LABELS
from vidrep.noise.spec import parse_noise


def datasets_among(sources: Sequence[Source], base: Dataset | None = None) -> list[Dataset | None]:
    """Return vidrep's own datasets among the sources, and None once for all the other sources."""
    found = list(dict.fromkeys(source.dataset for source in sources))
    repeats = {each.action_repeat: each.path for each in (base, *found) if each}
    require(
        len(repeats) < 2,
        f"{' and '.join(map(str, repeats.values()))} hold each action for different numbers of "
        "steps. Keep them apart.",
    )
    return found


def finish(
    out: Path,
    count: int,
    settings: ImportSettings,
    origin: dict[str, Any],
    parents: Sequence[Dataset | None],
    base: Dataset | None = None,
    unchanged: Collection[int] = (),
) -> None:
    """`parents` are from `datasets_among`. `base` is the dataset that is appended to."""
    shards = [Shard(out, number) for number in range(count)]
    notes = [shard.notes for shard in shards]
    fresh = [each for number, each in enumerate(notes) if number not in unchanged]
    new = [entry for each in fresh for entry in each["skipped"]]
    met = {record["name"] for each in fresh for record in each.get("sources", ())}
    met |= {entry["input"] for entry in new}
    skipped = [*(entry for entry in origin.get("skipped", ()) if entry["input"] not in met), *new]
    if not any(len(shard.endings) for shard in shards):
        raise VidrepError(f"No input can be imported. {skipped[0]['reason']}")
    columns = check_agreement(notes)
    say_notes(fresh)
    for pattern in unmatched(settings, columns):
        say(f"No imported episode has a column {pattern!r}. They have: {', '.join(columns)}.")
    cameras = {}
    for place, (name, geometry) in enumerate(settings.cameras().items()):
        seen = source_shapes(notes, name if place else None)
        if base:
            stored = list(base.cameras)[place]  # it may be older than names for cameras
            cameras[stored] = _with_sources(base.cameras[stored], seen)
        else:
            earlier = [each.cameras.get(name, each.geometry) if each else None for each in parents]
            cameras[name] = _inherited(geometry, seen, earlier, settings)
    if settings.action_share is not None:
        keep_actions(out, settings.action_share, [_with_actions(shard) for shard in shards])
    datasets = [each for each in (*parents, base) if each]
    labels = {name: label for each in datasets for name, label in each.labels.items()}
    distractors = [name for name in columns if matches(name, settings.distractor)]
    covers = [name for name in COVER_LABELS if name not in labels]
    names = {column: own for each in notes[::-1] for column, own in each.get("names", {}).items()}
    rates = {each.rate / settings.stride if each and each.rate else None for each in parents}
    finish_dataset(
        out,
        count,
        cameras,
        labels=labels | dict.fromkeys([*distractors, *covers], Label("distractor")),
        noise=base.noise if base else _noise(settings, parents),
        origin={**origin, "skipped": skipped},
        action_repeat=datasets[0].action_repeat if datasets else 1,
        rate=base.rate if base else rates.pop() if len(rates) == 1 else None,
        names=base.component_names | names if base else names,
    )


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
        found[ACTION].known if found and shard.endings.size else np.zeros(shard.starts[-1], bool)
    )
    return np.diff(np.concatenate([[0], np.cumsum(known)])[shard.starts]) > 0
