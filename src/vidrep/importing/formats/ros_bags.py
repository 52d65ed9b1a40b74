"""Read a bag of ROS 1 or ROS 2, and match its topics to one camera's frames by their stamps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidrep.core.errors import import_extra, require
from vidrep.data.shards import UNKNOWN
from vidrep.importing.arrays.pictures import NO_CAMERA, main_first
from vidrep.importing.formats import ros_messages
from vidrep.importing.frames.films import picked
from vidrep.importing.names import Selection, camera_name, flat_name, matches
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import (
    Film,
    Picture,
    Pictures,
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    size_of,
)
from vidrep.importing.steps.clocks import Seconds, nearest, rows_of_frames, usual_step
from vidrep.importing.steps.rows import Numbers, Rows, Timeline, rows_at, rows_of
from vidrep.importing.tables.tables import Values

KIND = "a ROS bag"
SUFFIXES = frozenset({".bag", ".mcap", ".db3"})
COMMAND = re.compile(r"cmd|command|target|goal|desired|action|leader")
OTHER_CLOCK = 5.0  # seconds between stamps and arrivals; less is only a delay
APART = 1.5  # steps of a camera, after which its picture is too old


class _Series(NamedTuple):
    times: Seconds
    values: Any


def _is_bag(path: Path) -> bool:
    metadata = path / "metadata.yaml"
    return metadata.is_file() and b"rosbag2_bagfile_information" in metadata.read_bytes()[:4096]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    purpose = f"The ROS bag {path}"
    types = import_extra("rosbags.typesys", "robots", purpose)
    opener = import_extra("rosbags.highlevel", "robots", purpose).AnyReader
    usual = types.get_typestore(types.Stores.LATEST)  # for bags that define no messages
    with damage_explained(path, KIND), opener([path], default_typestore=usual) as bag:
        yield bag


def _messages(path: Path, topics: Sequence[str]) -> Iterator[tuple[str, float, Any]]:
    """Yield each message with its topic and the time of its arrival."""
    with _opened(path) as bag:
        wanted = [each for each in bag.connections if each.topic in topics]
        for connection, arrival, data in bag.messages(wanted):
            yield connection.topic, arrival / 1e9, bag.deserialize(data, connection.msgtype)


def _sources(path: Path) -> list[Source]:
    with _opened(path) as bag:
        kinds = {x.topic: x.msgtype.rpartition("/")[2] for x in bag.connections if x.msgcount}
    pictures = sorted(topic for topic, kind in kinds.items() if kind in ros_messages.PICTURES)
    views = {camera_name(x): x for x in pictures[::-1]}  # the raw topic, where both were recorded
    plain = sorted(name for name in views if not NO_CAMERA.search(name)) or list(views)
    cameras = main_first(path, KIND, plain, list(kinds))
    joints = [x for x, kind in kinds.items() if kind == "JointState" and not COMMAND.search(x)]
    files = tuple(sorted(filter(Path.is_file, path.iterdir()))) if path.is_dir() else (path,)
    matched: dict[ImportSettings, tuple[list[Numbers], Timeline]] = {}

    def read(reading: Reading) -> Recording:
        settings, named = reading.settings, reading.cameras(path, cameras, [*views, *pictures])
        topics = [views.get(each, each) for each in named]
        match = cache(partial(_matched, path, kinds, topics, settings))
        if settings not in matched:  # so that storing it need not read every stamp again
            matched[settings] = match()[:2]
        picks, timeline = matched[settings]

        def film(topic: str, own: Numbers) -> Film:
            def pictures() -> Pictures:
                messages: Any = (message for _, _, message in _messages(path, [topic]))
                for message in picked(path, messages, own):
                    yield Picture(ros_messages.pixels_of(f"{topic} of {path}", message), str(path))

            return Film(
                pictures, lambda: timeline._replace(deep=ros_messages.is_deep(next(pictures())))
            )

        return Recording(list(map(film, topics, picks)), lambda: match()[2])

    size, inputs = sum(map(size_of, files)), tuple(sorted(map(flat_name, joints)))
    return [Source(str(path), files, size, read, KIND, cameras, inputs)]


def _matched(
    path: Path, kinds: dict[str, str], cameras: list[str], settings: ImportSettings
) -> tuple[list[Numbers], Timeline, Rows]:
    """Return each camera's message for each frame, the frames' times, and their rows."""
    asked = [*settings.actions(), *settings.inputs()]
    topics = [x for x, kind in kinds.items() if kind in ros_messages.USUAL or _is_named(x, asked)]
    series = _read_series(path, cameras, topics)
    stamps = series[cameras[0], ""].times
    rising = np.flatnonzero(stamps > np.maximum.accumulate(np.append(-np.inf, stamps[:-1])))
    frames, picks = stamps[rising], [rising]
    present = np.ones(len(frames), bool)
    for times in (np.maximum.accumulate(series[each, ""].times) for each in cameras[1:]):
        picks.append(nearest(times, frames))
        present &= np.abs(times[picks[-1]] - frames) <= APART * max(
            usual_step(times), usual_step(frames)
        )
    parts: dict[str, dict[str, Values]] = defaultdict(dict)
    for (column, component), (times, values) in sorted(series.items(), key=lambda x: x[0][0]):
        if column not in cameras:
            order = np.argsort(times, kind="stable")
            # A joystick or a command may be published only when it changes. A reading gets stale.
            read = any(each.columns([column]) for each in settings.inputs())
            rows = rows_of_frames(times[order], frames, hold=not read)
            parts[column][component] = rows_at(np.ma.array(values)[order], rows)
            present &= (rows >= 0) | (not read)
    kept = np.flatnonzero(present)
    require(
        len(kept),
        f"No frame of {cameras[0]} in {path} has the other cameras and the inputs near its stamp. "
        "Check that they share a clock, or choose others with --camera and --input.",
    )
    given = {column: np.ma.stack(list(own.values()), axis=1)[kept] for column, own in parts.items()}
    called = {column: list(own) for column, own in parts.items()}
    rows_ = rows_of(str(path), len(kept), given, settings, _commands(kinds), called)
    remarks = ("Frames that lack another camera or an input are left out.",) * (not present.all())
    endings = dict.fromkeys(np.flatnonzero(np.diff(kept) > 1).tolist(), UNKNOWN)
    timeline = Timeline(len(kept), frames[kept] - frames[kept[0]])
    return [own[kept] for own in picks], timeline, replace(rows_, endings=endings, remarks=remarks)


def _read_series(
    path: Path, cameras: list[str], topics: list[str]
) -> dict[tuple[str, str], _Series]:
    """Read each number by itself, since several nodes may publish other joints on one topic."""
    found: dict[tuple[str, str], list[tuple[float, float, float]]] = defaultdict(list)
    for topic, arrival, message in _messages(path, [*cameras, *topics]):
        stamp = ros_messages.stamp_of(message)
        numbers = [("", "", 0.0)] if topic in cameras else ros_messages.numbers_of(message)
        for part, component, value in numbers:
            column = topic if topic in cameras else flat_name(f"{topic}/{part}")
            found[column, component].append((stamp, arrival, value))
    tables = {key: np.array(rows, np.float64).T for key, rows in found.items()}
    # A message without a stamp goes by its arrival, and so do all if their clocks are unlike.
    delays = [np.median(x[1] - x[0]) if np.isfinite(x[0]).all() else 0 for x in tables.values()]
    stamped = np.ptp(delays) < OTHER_CLOCK
    return {
        key: _Series(stamps if stamped and np.isfinite(stamps).all() else arrivals, values)
        for key, (stamps, arrivals, values) in tables.items()
    }


def _is_named(topic: str, selections: Sequence[Selection]) -> bool:
    name = flat_name(topic)
    return any(
        flat_name(x.pattern).startswith(name) or matches(name, [x.pattern]) for x in selections
    )


def _commands(kinds: dict[str, str]) -> list[str]:
    """Return the one topic that commands the robot, or else the one joystick."""
    usual = [topic for topic, kind in kinds.items() if kind in ros_messages.USUAL]
    commands = [flat_name(x) for x in usual if COMMAND.search(x) and kinds[x] != "Joy"]
    sticks = [flat_name(topic) for topic in usual if kinds[topic] == "Joy"]
    if len(commands or sticks) != 1:
        return []
    return commands or [f"{sticks[0]}_axes", f"{sticks[0]}_buttons"]


READER = Reader(_sources, SUFFIXES, _is_bag)
