"""Read a Minari dataset from a local folder, through the Minari library."""

import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from vidrep.core.errors import import_extra, require
from vidrep.importing.arrays.lazy import flatten
from vidrep.importing.arrays.recordings import read_arrays
from vidrep.importing.source import Reader, Reading, Recording, Source, damage_explained

METADATA = "metadata.json"
JPEG_SINCE = (0, 5, 3)
PARTS = ("observations", "actions", "rewards", "terminations", "truncations", "infos")


def is_minari_data(folder: Path) -> bool:
    """Say whether this is the `data` folder of a Minari dataset."""
    try:
        metadata = (folder / METADATA).read_bytes()
    except OSError:
        return False
    return b'"minari_version"' in metadata or (folder / "main_data.hdf5").exists()


def minari_sources(folder: Path) -> list[Source]:
    """Return a source for each episode, so that episodes are read in parallel and resumed."""
    minari = import_extra("minari", "minari", f"The Minari dataset {folder}")
    with damage_explained(folder, "a dataset that Minari can read"):
        metadata = json.loads((folder / METADATA).read_bytes())
        require(
            {"observation_space", "action_space"} <= metadata.keys(),
            f"{folder} does not record its spaces, so Minari would run the code of the environment "
            "that it names. If you trust it, pass minari.load_dataset(...) to vidrep.import_data.",
        )
        dataset = _as_written(minari.MinariDataset(folder), metadata.get("minari_version", ""))
    require(len(dataset), f"{folder} has no episodes. Leave it out.")
    files = tuple(sorted(path for path in folder.iterdir() if path.is_file()))
    size = sum(path.stat().st_size for path in folder.rglob("*")) // len(dataset)

    def read(name: str, number: int, reading: Reading) -> Recording:
        with damage_explained(name, "an episode that Minari can read"):
            episode = dataset[number]
        return read_arrays(name, flatten(name, episode_arrays(episode)), reading, name)

    names = [f"{folder} (episode {number})" for number in range(len(dataset))]
    return [
        Source(name, files, size, partial(read, name, n), "Minari", (), tags=(str(n),))
        for n, name in enumerate(names)
    ]


def _as_written(dataset: Any, version: str) -> Any:
    """Minari takes pictures for JPEG unless told otherwise, and before 0.5.3 it stored them raw."""
    storage = dataset.storage
    if tuple(map(int, re.findall(r"\d+", version))) >= JPEG_SINCE:
        return dataset
    spaces = storage.observation_space, storage.action_space
    return type(dataset)(type(storage)(storage.data_path, *spaces, jpeg_encoding=False))


def episode_arrays(episode: Any) -> dict[str, Any]:
    """Return the arrays of Minari's `EpisodeData`, in which a tuple holds one for each subspace."""

    def named(value: Any) -> Any:
        if isinstance(value, Mapping | tuple):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            return {key: named(item) for key, item in items}
        return value

    return {part: named(getattr(episode, part, None)) for part in PARTS}


READER = Reader(minari_sources, claims=is_minari_data)
