"""Add to a finished dataset. It stays as it was until the larger one is whole."""

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.contents import own, own_paths
from vidrep.core.errors import require
from vidrep.core.files import REQUEST, read_document
from vidrep.core.migrations import asked_in, import_settings
from vidrep.core.progress import say
from vidrep.core.settings import build
from vidrep.data import shards
from vidrep.data.dataset import Dataset
from vidrep.data.observations import CAMERA
from vidrep.importing.finishing import finish
from vidrep.importing.settings import ImportSettings
from vidrep.importing.stamps import OF_STEPS

FOR_ONE_COMMAND = ("episodes", "action_share", "skip_bad", "workers")
OF_THE_DATASET = ("size", "crop", "pad", "grey", "camera", "input", "noise", "seed")


def earlier_settings(dataset: Dataset, only_datasets: bool = False) -> ImportSettings:
    """Return the settings that give more of the same.

    With `only_datasets` the sources are vidrep's own, whose frames were chosen and turned already.
    """
    height, width, channels = dataset.frame_shape
    crop = dataset.geometry.crop
    cameras = [f"{n}={each.shape[1]}x{each.shape[0]}" for n, each in dataset.cameras.items()]
    sized = [each.removesuffix(f"={width}x{height}") for each in cameras]
    imported = dataset.origin.get("command") == "import" and not only_datasets
    recorded = import_settings(dataset.origin["settings"]) if imported else {}
    settings = {
        "camera": [] if sized == [CAMERA] else sized,
        "input": list(dataset.inputs),
        **{n: x for n, x in recorded.items() if x not in (None, []) and n not in FOR_ONE_COMMAND},
        "size": f"{width}x{height}",
        "crop": crop and f"{crop.width}x{crop.height}+{crop.x}+{crop.y}",
        "pad": dataset.geometry.pad,
        "grey": channels == 1,
    }
    return build(ImportSettings, settings)


def appending_settings(
    dataset: Dataset, asked: ImportSettings, only_datasets: bool = False
) -> ImportSettings:
    """Return the dataset's settings, with those that the user gave in their place."""
    require(
        asked.action_share is None,
        "--action-share is for a whole dataset. Append first, and then import the result with it.",
    )
    earlier, plain = earlier_settings(dataset, only_datasets), ImportSettings()
    given = {name: value for name, value in vars(asked).items() if value != getattr(plain, name)}
    if given.keys() & {"stride", "fps"}:
        earlier = replace(earlier, stride=1, fps=None)
    settings = replace(earlier, **given)
    require(
        list(settings.cameras().items()) == list(earlier.cameras().items())
        and {each.name for each in settings.inputs()} == dataset.inputs.keys()
        and settings.noise == earlier.noise,
        f"{dataset.path} has other frames, inputs or noise than these options give. Leave out "
        "--size, --crop, --pad, --grey, --camera, --input and --noise: --append takes the "
        "dataset's own.",
    )
    return settings


def say_inherited(settings: ImportSettings, asked: ImportSettings) -> None:
    names = [
        n for n, x in vars(settings).items() if x != getattr(asked, n) and n not in OF_THE_DATASET
    ]
    if names:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in names)
        say(f"As when the dataset was made, these apply: {flags}.")


def append(
    dataset: Dataset,
    settings: ImportSettings,
    write: Callable[[Path], Collection[int]],
    parents: Sequence[Dataset | None],
    names: Sequence[str],
    unused: Sequence[str],
) -> None:
    """`write` makes the shards that are new or changed in a folder, and returns their numbers."""
    folder = dataset.path
    request = asked_in(read_document(folder / REQUEST, "dataset"))
    with folders.claim(folder, "dataset", request, overwrite=True) as work:
        require(
            Dataset(folder).fingerprint == dataset.fingerprint,
            f"{folder} was changed meanwhile. Repeat the command.",
        )
        written = set(write(work))
        notes = [shards.Shard(work, number).notes for number in sorted(written)]
        if all(each["taken"] == len(each["skipped"]) for each in notes):
            for entry in (entry for each in notes for entry in each["skipped"]):
                say(f"Skipped: {entry['reason']}")
            say(f"Nothing is new to {folder}.")
            folders.remove(work)
            return
        replaced = {path.name for number in written for path in shards.paths(work, number)}
        for path in own_paths(folder):
            if path.name not in replaced:
                _share(path, own(work, path.name))
        before = {
            "fingerprint": dataset.fingerprint,
            "episodes": len(dataset.episodes),
            "frames": len(dataset.frames),
        }
        history = [*dataset.origin.get("appended", ()), {"inputs": list(names), "before": before}]
        origin: dict[str, Any] = {**dataset.origin, "appended": history, "unused": list(unused)}
        if origin.get("command") == "import":  # so that the next time, these logs read the same
            latest = {name: x for name, x in asdict(settings).items() if name in OF_STEPS and x}
            origin["settings"] = origin["settings"] | latest
        count = max(len(dataset._shards), max(written) + 1)
        finish(work, count, settings, origin, parents, dataset, set(range(count)) - written)
        dataset.close()


def _share(old: Path, new: Path) -> None:
    new.unlink(missing_ok=True)
    try:
        os.link(old, new)
    except OSError:  # FAT and some network drives have no links
        shutil.copyfile(old, new)
