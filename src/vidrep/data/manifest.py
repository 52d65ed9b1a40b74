"""A dataset's manifest: written for a folder of finished shards, and read in any version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.core.settings import digest
from vidrep.data.columns import LABEL, ColumnType, Label, merge_types, with_guesses_alike
from vidrep.data.components import Components
from vidrep.data.geometry import Geometry
from vidrep.data.meaning import components_of, rate_of
from vidrep.data.observations import CAMERA
from vidrep.data.shards import Shard, merged_types


@dataclass(frozen=True)
class Manifest:
    fingerprint: str
    episodes: int
    frames: int
    cameras: dict[str, Geometry]
    columns: dict[str, ColumnType]
    labels: dict[str, Label]
    noise: list[str]
    shards: list[str]
    """The SHA-256 of each index."""
    origin: dict[str, Any]
    """The request that made the dataset, for people to read."""
    action_repeat: int = 1
    """For how many of a simulator's steps each action was held."""
    rate: float | None = None
    """Steps a second."""
    components: dict[str, Components] | None = None
    """Of the action and of each input, by column. Formats 1 and 2 have none."""


def read_dataset_manifest(folder: Path) -> Manifest:
    document = folders.read_manifest(folder, "dataset")
    if "geometry" in document:  # format 1
        document["cameras"] = {CAMERA: document.pop("geometry")}
    manifest = folders.typed(Manifest, document, folder)
    if "rate" not in document and manifest.origin.get("command") == "import":
        stride = manifest.origin["settings"].get("stride") or 1  # which formats 1 and 2 left out
        manifest = replace(manifest, action_repeat=manifest.action_repeat * stride)
    return replace(manifest, columns=with_guesses_alike(manifest.columns))


def finish_dataset(
    folder: Path,
    shard_count: int,
    cameras: Mapping[str, Geometry],
    *,
    labels: Mapping[str, Label],
    noise: Sequence[str],
    origin: Mapping[str, object],
    action_repeat: int = 1,
    rate: float | None = None,
    relative: Collection[str] = (),
    like: Mapping[str, ColumnType] = {},
) -> None:
    """Write the manifest for shards 0 to `shard_count` - 1.

    A label that `labels` does not describe is of the state. The frames' own times go before `rate`.
    `relative` names the action's movements, and a column takes the order and type of its `like`.
    """
    shards = [Shard(folder, number) for number in range(shard_count)]
    episodes = sum(len(shard.endings) for shard in shards)
    require(episodes, f"No frames were found for {folder}. Check the inputs.")
    found = merged_types(shards).items()
    types = with_guesses_alike({n: merge_types(n, [like.get(n, x), x]) for n, x in found})
    labelled = [name.removeprefix(LABEL) for name in types if name.startswith(LABEL)]
    content = {
        "episodes": episodes,
        "frames": sum(shard.frame_count for shard in shards),
        "columns": {name: each.to_json() for name, each in types.items()},
        "labels": {name: asdict(labels.get(name, Label())) for name in labelled},
        "noise": list(noise),
        "shards": [shard.sha256 for shard in shards],
    }
    described = {name: asdict(geometry) for name, geometry in cameras.items()}
    # Runs and studies know a dataset by its fingerprint, so the same data keep that of format 1.
    named = described[CAMERA] if list(cameras) == [CAMERA] else list(described.items())
    head = {"fingerprint": digest(content | {"geometry": named}), "cameras": described}
    components = components_of(shards, types, relative)
    tail = {
        "action_repeat": action_repeat,
        "rate": rate_of(shards, types) or rate,
        "components": {name: list(map(asdict, each)) for name, each in components.items()},
        "origin": origin,
    }
    folders.finish(folder, "dataset", {**head, **content, **tail})
