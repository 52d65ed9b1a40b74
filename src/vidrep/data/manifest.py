"""Turn a folder of finished shards into a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.core.settings import digest
from vidrep.data.columns import LABEL, Label, merge_types
from vidrep.data.geometry import Geometry
from vidrep.data.shards import Shard


def finish_dataset(
    folder: Path,
    shard_count: int,
    geometry: Geometry,
    *,
    labels: Mapping[str, Label],
    noise: Sequence[str],
    origin: Mapping[str, Any],
) -> None:
    """Write the manifest for shards 0 to `shard_count` - 1.

    A label that `labels` does not describe is of the state. `origin` says, for `vidrep info`,
    where the episodes came from.
    """
    shards = [Shard(folder, number) for number in range(shard_count)]
    episodes = sum(len(shard.endings) for shard in shards)
    require(episodes, f"No frames were found for {folder}. Check the inputs.")
    types = {
        name: merge_types(name, [shard.types[name] for shard in shards if name in shard.types])
        for name in dict.fromkeys(name for shard in shards for name in shard.types)
    }
    names = [name.removeprefix(LABEL) for name in types if name.startswith(LABEL)]
    content = {
        "episodes": episodes,
        "frames": sum(int(shard.starts[-1]) for shard in shards),
        "geometry": asdict(geometry),
        "columns": {name: asdict(each) for name, each in types.items()},
        "labels": {name: asdict(labels.get(name, Label())) for name in names},
        "noise": list(noise),
        "shards": [shard.sha256 for shard in shards],
    }
    folders.finish(folder, "dataset", {"fingerprint": digest(content), **content, "origin": origin})
