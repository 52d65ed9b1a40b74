"""What the names of images say: their order, their episodes, their cameras and their times."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from vidrep.core.errors import require
from vidrep.importing.steps.clocks import Seconds, wall_unit
from vidrep.importing.steps.rows import Timeline

Numbers = tuple[Decimal, ...]

SECONDS = re.compile(r"\D*(\d+(?:\.\d+)?)\D*")
EPISODE_WORD = re.compile(r"(?<![a-z])(?:ep|episode|traj|trajectory|rollout|seq|clip|video)$")
CAMERA_NUMBER = re.compile(r"(?:cam|camera|view)[-_ ]?(\d+)", re.IGNORECASE)
DATE = re.compile(r"(?<!\d)(20\d\d)" + r"\D?(\d\d?)" * 5 + r"(?:\D?(\d+))?")
MOST_CAMERAS = 6
LARGE = 1000  # more than any part of a time of day


def order_frames(files: Sequence[Path]) -> list[list[Path]]:
    """Sort a folder's images into episodes by the numbers in their names.

    Among numbered images, those without a number are covers and the like, and are left out.
    """
    numbers = {file: own for file, own in _numbers(files).items() if own}
    if len(numbers) < 2:
        return [sorted(files, key=lambda file: (file.name.casefold(), file.name))]
    ordered = sorted(numbers, key=lambda file: (numbers[file], file.name))
    for first, second in pairwise(ordered):
        alike = numbers[first] != numbers[second] and _prefix(first) == _prefix(second)
        _require_one_series(alike, first, second)
    if wall_unit(float(max(numbers[ordered[0]]))):
        _check_turns(ordered)
    lengths = {len(each) for each in numbers.values()}
    if len(lengths) > 1 or lengths == {1}:
        return [ordered]
    # The leading numbers are an episode's if they are called so, or if the last starts over.
    groups = [list(group) for _, group in groupby(ordered, lambda file: numbers[file][:-1])]
    if lengths == {2} and EPISODE_WORD.search(_prefix(ordered[0])):
        return groups
    _check_cameras(groups, numbers)
    starts = {tuple(int(numbers[file][-1]) for file in group[:2]) for group in groups}
    is_clock = lengths != {2} and max(numbers[ordered[-1]][:-1]) >= LARGE
    return groups if starts in ({(0, 1)}, {(1, 2)}) and not is_clock else [ordered]


def _require_one_series(condition: bool, first: Path, second: Path) -> None:
    require(
        condition,
        f"{first.parent} holds more than one series of frames, such as {first.name} and "
        f"{second.name}. Give each series a folder of its own, or name it with --camera.",
    )


def _check_turns(ordered: list[Path]) -> None:
    """Refuse views that are told apart by a word after their time: they take turns."""
    words = [re.sub(r"^.*\d", "", file.stem).casefold() for file in ordered]
    changes = [place for place in range(1, len(words)) if words[place] != words[place - 1]]
    if len(set(words)) <= MOST_CAMERAS and len(changes) > max(0.85 * (len(words) - 1), 2):
        _require_one_series(False, ordered[changes[0] - 1], ordered[changes[0]])


def _check_cameras(groups: list[list[Path]], numbers: Mapping[Path, Numbers]) -> None:
    """Refuse views that are told apart by a number, before or after that of the moment."""
    if len(groups) < 2:
        return
    lasts = [[numbers[file][-1] for file in group] for group in groups]
    for (first, before), (second, after) in pairwise(zip(groups, lasts, strict=True)):
        timed = min(before[0], after[0]) >= LARGE > max(numbers[second[0]][:-1])
        overlap = len(before) > 1 and after[0] <= before[-1] and before[0] <= after[-1]
        _require_one_series(not (timed and overlap), first[0], second[0])
    views = lasts[0]
    if 1 < len(views) <= MOST_CAMERAS and len(groups) > 2 * len(views):
        repeated = all(each == views for each in lasts) and views[-1] < 2 * MOST_CAMERAS
        _require_one_series(not repeated, *groups[0][:2])
    later: dict[str, Path] = {}
    for file in numbers:
        match = CAMERA_NUMBER.search(file.stem)
        if match and re.search(r"\d", file.stem[: match.start()]):
            later.setdefault(match[1], file)
    if len(later) > 1:
        _require_one_series(False, *list(later.values())[:2])


def _numbers(files: Sequence[Path]) -> dict[Path, Numbers]:
    texts = {}
    for file in files:
        seconds = SECONDS.fullmatch(file.stem)  # 1.25.png comes before 1.5.png
        texts[file] = [seconds[1]] if seconds else re.findall(r"\d+", file.stem)
    numbers = {file: tuple(map(Decimal, own)) for file, own in texts.items()}
    stamps = {file: own[0].split(".") for file, own in texts.items() if own and "." in own[0]}
    lengths = {len(fraction) for _, fraction in stamps.values()}
    if len(lengths) < 2 or len(stamps) < 3:
        return numbers
    # ROS programs write seconds.nanoseconds without padding. The steadier reading is the true one.
    digits = 3 * -(-max(lengths) // 3)
    padded = {file: (Decimal(f"{a}.{b.zfill(digits)}"),) for file, (a, b) in stamps.items()}
    steadier = 2 * _unsteadiness(padded) < _unsteadiness({file: numbers[file] for file in stamps})
    return numbers | padded if steadier else numbers


def _unsteadiness(numbers: Mapping[Path, Numbers]) -> float:
    steps = np.diff(sorted(own[0] for own in numbers.values())).astype(np.float64)
    return float(steps.std() / (steps.mean() or 1))


def _prefix(file: Path) -> str:
    return re.split(r"[-_ (]*\d", file.stem.casefold(), maxsplit=1)[0]


def describe_series(files: Sequence[Path]) -> Timeline:
    """Find the frames' own numbers and times, if their names have rising ones."""
    named, dated = list(_numbers(files).values()), _dates(files)
    for place in (-1, 0) if all(named) and dated is None else ():
        found = [numbers[place] for numbers in named]
        if found == sorted(set(found)):
            whole = all(number == int(number) for number in found)
            unit = wall_unit(float(found[0])) or (not whole)
            times = np.array(found, np.float64) * unit if unit else None
            counters = [int(number) for number in found] if whole else None
            return Timeline(len(files), times, files=files, counters=counters)
    return Timeline(len(files), dated, files=files)


def _dates(files: Sequence[Path]) -> Seconds | None:
    """Read names such as `front_2021_03_04_09_41_59_100`, unless their last number only counts."""
    found = [match.groups("0") for file in files if (match := DATE.search(file.stem))]
    if len(found) < max(len(files), 2) or (np.diff([int(x[-1]) for x in found]) == 1).all():
        return None
    with suppress(ValueError):
        dates = (datetime.strptime(" ".join(x[:-1]) + "Z", "%Y %m %d %H %M %S%z") for x in found)
        times = np.add([x.timestamp() for x in dates], [float(f"0.{x[-1]}") for x in found])
        return times if (np.diff(times) > 0).all() else None
    return None


def numbering_remarks(series: Timeline) -> tuple[str, ...]:
    """Point out a gap in a series that otherwise counts by one."""
    steps = np.diff(np.array(series.counters or [], object))
    if not len(steps) or (steps == 1).all() or (steps == 1).mean() < 0.5:
        return ()
    before = series.files[int(np.argmax(steps != 1))]
    return (f"The frames' numbers skip after {before.name}, so time jumps there.",)
