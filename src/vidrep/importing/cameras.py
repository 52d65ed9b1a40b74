"""Join the recordings of one episode's cameras, which have the camera's name in their paths."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.importing.recording import Reading, Recordings, Source, bad_source
from vidrep.importing.settings import ImportSettings

MARK = "\0"


def join_cameras(
    sources: Sequence[Source],
    settings: ImportSettings,
    find_table: Callable[[Path, Path], Path | None],
) -> list[Source]:
    """Pair `ep1/top.mp4` with `ep1/wrist.mp4`; likewise `ep1_top.mp4`, and `top/ep1.mp4`.

    `find_table` takes the episode's path without the camera's name, and the folder that holds it.
    """
    keys = settings.camera_keys()
    episodes: dict[str, dict[str, Source]] = {}
    for source in sources:
        if source.names_cameras:
            episodes[source.name] = {MARK: source}
        elif found := _camera_of(source.name, keys):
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
    return [
        own.get(MARK) or _joined(place, own, settings, find_table)
        for place, own in episodes.items()
    ]


def camera_named(name: str, keys: Sequence[str]) -> str | None:
    found = _camera_of(name, keys)
    return found[0] if found else None


def _camera_of(name: str, keys: Sequence[str]) -> tuple[str, str] | None:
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


def _joined(
    place: str,
    own: dict[str, Source],
    settings: ImportSettings,
    find_table: Callable[[Path, Path], Path | None],
) -> Source:
    keys, some = settings.camera_keys(), next(iter(own.values()))
    try:
        for key in keys:
            require(
                key in own,
                f"{some.name} has no partner from the camera {key}. Add it, or leave out --camera "
                f"{key}.",
            )
        before, after = place.split(MARK)
        alone = before.endswith(os.sep) and after[:1] in ("", os.sep)
        trimmed = (
            before + after.lstrip("-_. ")
            if before.endswith(os.sep)
            else before.rstrip("-_. ") + after
        )
        episode = Path(before + after if alone else trimmed)
        table = find_table(episode, episode if alone and not after else episode.parent)
        parts = [own[key] for key in keys]
        logs = dict.fromkeys(
            [*(log for each in parts for log in each.logs), *filter(None, [table])]
        )
        require(
            len(logs) < 2,
            f"{parts[0].name} has several side files: {', '.join(map(str, logs))}. Merge them "
            "into one.",
        )
    except VidrepError as error:
        return bad_source(Path(some.name), error)
    files = tuple(dict.fromkeys([*(file for each in parts for file in each.files), *logs]))
    size, read = sum(each.size for each in parts), partial(_read, parts)
    return Source(parts[0].name, files, size, read, logs=tuple(logs), episode=episode)


def _read(parts: list[Source], reading: Reading) -> Recordings:
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(each.read(reading))) for each in parts]
        for first, *others in zip(*opened, strict=False):
            yield replace(
                first,
                pixel_ranges=tuple(x for each in (first, *others) for x in each.pixel_ranges),
                others=tuple(each.pictures for each in others),
            )
        require(
            all(next(each, None) is None for each in opened),
            f"The cameras of {parts[0].name} hold different numbers of episodes. Give them the "
            "same.",
        )
