"""Join the recordings of one episode's cameras, which have the camera's name in their paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.importing.source import Reading, Recording, Source, bad_source

MARK = "\0"


def join_cameras(sources: Sequence[Source], keys: Sequence[str]) -> list[Source]:
    """Pair `ep1/top.mp4` with `ep1/wrist.mp4`; likewise `ep1_top.mp4`, and `top/ep1.mp4`."""
    episodes: dict[str, dict[str, Source]] = {}
    for source in sources:
        if source.cameras is not None:
            episodes[source.name] = {MARK: source}
        elif found := camera_of(source.name, keys):
            require(
                episodes.setdefault(found[1], {}).setdefault(found[0], source) is source,
                f"{source.name} is not the only recording of {found[0]} for its episode. Remove "
                "one.",
            )
    if len(keys) == 1 and not any(keys[0] in own for own in episodes.values()):
        return list(sources)  # it only gives the one camera a name
    require(
        episodes,
        f"No recording has {' or '.join(keys)} in its path. Name them like ep1/{keys[0]}.mp4 or "
        f"ep1_{keys[0]}.mp4.",
    )
    return [own.get(MARK) or _joined(place, own, keys) for place, own in episodes.items()]


def camera_of(name: str, keys: Sequence[str]) -> tuple[str, str] | None:
    """Return the camera named last in a path, and the path with a mark in its place."""
    found = [
        (match.end(), len(key), key, f"{name[: match.start()]}{MARK}{name[match.end() :]}")
        for key in keys
        for match in re.finditer(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", name, re.IGNORECASE)
    ]
    if not found:
        return None
    _, _, key, place = max(found)
    folder, file = os.path.split(place)
    return key, os.path.join(folder, file if Path(name).is_dir() else Path(file).stem)  # noqa: PTH118


def _joined(place: str, own: dict[str, Source], keys: Sequence[str]) -> Source:
    for key in [key for key in keys if key not in own][:1]:
        name = next(iter(own.values())).name
        message = (
            f"{name} has no partner from the camera {key}. Add it, or leave out --camera {key}."
        )
        return bad_source(Path(name), VidrepError(message))
    before, after = place.split(MARK)
    if before.endswith(os.sep):
        episode = Path(before + after.lstrip("-_. "))
    else:
        episode = Path(before.rstrip("-_. ") + after)
    parts = [own[key] for key in keys]

    def read(reading: Reading) -> Recording:
        settings = reading.settings
        first, *others = (reading.open(replace(each, settings=settings)) for each in parts)
        return first._replace(films=[film for each in (first, *others) for film in each.films])

    return replace(
        parts[0],
        files=tuple(file for each in parts for file in each.files),
        size=sum(each.size for each in parts),
        read=read,
        places=(episode, *(place for each in parts for place in each.places)),
    )
