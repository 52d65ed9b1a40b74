"""Which files of a folder vidrep wrote. It never removes any other."""

import re
from collections.abc import Iterator
from pathlib import Path

from vidrep.core.files import PARTIAL

REQUEST = "request.json"
MANIFEST = "manifest.json"
LOCK = ".lock"

_STAGE = r"-(inverse|plain|foreground|mask|latent|clone|decoder)(-trial)?(-slow\d+)?"
_TRAINING = rf"metrics{_STAGE}\.jsonl|checkpoint{_STAGE}\.safetensors"
_TRAINED = rf"{_TRAINING}|metrics\.jsonl|(checkpoint|encoder)\.safetensors"
_KEY = r"[a-z]+-[0-9a-f]{16}"
# For each kind, patterns of file names by the subfolder that holds them.
FILES = {
    "dataset": {"": rf"shard-\d{{6}}\.(frames|index)|{_TRAINING}"},
    "run": {"": rf"{_TRAINED}|heads\.safetensors", "tensorboard": r"events\.out\.tfevents\..+"},
    "agent": {
        "": rf"{_TRAINED}|policy\.safetensors|episodes\.gif|play-[a-z0-9-]+-[0-9a-f]{{8}}\.mp4"
    },
    "study": {"": r"report\.(html|csv|tex)", "results": rf"{_KEY}\.(json|png)"},
    "comparison": {"": r"report\.html"},
    "demo": {
        "": r"report\.html|videos\.png|playing\.gif",
        "videos": r"episode-\d+\.mp4",
        "demonstration-videos": r"episode-\d+\.(mp4|csv)",
    },
}
# Likewise for the results that are made as steps of another.
NESTED = {
    "study": {"stages": _KEY, "results": rf"\.{_KEY}\.png\.unfinished"},
    "comparison": {"": "study"},
    "demo": {"": "study|played|data|labelled|demonstrated|demonstrations|agent"},
}


def own_files(folder: Path, kind: str) -> Iterator[Path]:
    """Yield a result's files, apart from its request, manifest and lock."""
    for subfolder, pattern in FILES[kind].items():
        matching = _matching(folder, subfolder, rf"{pattern}|{re.escape(PARTIAL)}\d+-.+")
        yield from (path for path in matching if not path.is_dir())


def nested_folders(folder: Path, kind: str) -> Iterator[Path]:
    for subfolder, pattern in NESTED.get(kind, {}).items():
        matching = _matching(folder, subfolder, pattern)
        yield from (path for path in matching if path.is_dir() and not path.is_symlink())


def own_subfolders(folder: Path, kind: str) -> list[Path]:
    return [folder / name for name in {**FILES[kind], **NESTED.get(kind, {})} if name]


def _matching(folder: Path, subfolder: str, pattern: str) -> list[Path]:
    """A subfolder that is a link may be shared with other results, so none of it counts."""
    place = folder / subfolder
    listed = place.iterdir() if place.is_dir() and not (subfolder and place.is_symlink()) else ()
    return [path for path in listed if re.fullmatch(pattern, path.name)]
