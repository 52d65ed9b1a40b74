"""Find the sources under the paths that a user gives."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vidrep.core.errors import require
from vidrep.sources import videos
from vidrep.sources.recording import Recording, Recordings, Source
from vidrep.sources.steps import Steps


def find_sources(paths: Sequence[Path]) -> list[Source]:
    files = []
    for path in paths:
        require(path.exists(), f"There is no file or folder {path}. Check the path.")
        found = [path]
        if path.is_dir():
            found = [each for each in path.iterdir() if each.suffix.lower() in videos.SUFFIXES]
            require(found, f"{path} holds no videos. Check the path.")
        files += sorted(found, key=lambda each: re.sub(r"\d+", lambda m: m[0].zfill(20), each.name))
    return [Source(str(each), (each,), each.stat().st_size, partial(_read, each)) for each in files]


def _read(path: Path, threads: int) -> Recordings:
    yield Recording(videos.read_video(path, threads), Steps())
