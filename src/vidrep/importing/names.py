"""How users name columns, cameras and parts of a vector."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeVar

from vidrep.core.errors import VidrepError, require

GROUPS = {"labels", "observations", "observation", "obs"}  # left out of their members' names
SHORT_NAMES = {"acts": "action", "rews": "reward"}  # of the imitation library
UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "milli", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "µs", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 1e-9),
}
CLOCK = re.compile(
    r"(?:_|(?:unix|epoch|wall|utc|video|frame|header|ros|system|sim|log|date|elapsed)[_.]?)?"
    rf"(?:time(?:_?stamp)?s?|stamp|ts?|elapsed)?_?[(\[]?({'|'.join(UNITS)})?[)\]]?"
)
KEY = re.compile(r"keys?|key_?(?:name|code|sym)|button|code|input|control")
MOVEMENT = re.compile(
    r"(?:actions?_)?(?:d[xy]|movement_?[xy]"
    r"|(?:mouse|cursor|pointer)[_.]?(?:d|delta|rel|relative|move|movement)[_.]?[xy01])"
)
T = TypeVar("T")


def plain_name(name: str) -> str:
    """Spell a column's name one way, whatever its case and spacing."""
    return "_".join(name.replace("\ufeff", "").lower().split())


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == each or fnmatchcase(name, each) for each in map(plain_name, patterns))


def label_name(key: str) -> str:
    """Name the label that an array such as `observations/qpos` becomes."""
    head, *rest = (plain_name(part) for part in key.split("/"))
    return "_".join(rest if rest and head in GROUPS else [head, *rest])


def flat_name(name: str) -> str:
    """Spell `keyboard.keys` and `user/angle` as nested JSON and arrays come out."""
    return re.sub(r"[./]", "_", plain_name(name)).strip("_")


def is_action(key: str) -> bool:
    return plain_name(key.partition("/")[0]).removesuffix("s") == "action"


def is_about_action(name: str) -> bool:
    return is_action(re.split(r"[_.]", plain_name(name))[0])


def with_usual_names(columns: Mapping[str, T]) -> dict[str, T]:
    taken = {plain_name(key.partition("/")[0]).removesuffix("s") for key in columns}
    short = {name: usual for name, usual in SHORT_NAMES.items() if usual not in taken}
    return {short.get(plain_name(key), key): value for key, value in columns.items()}


def camera_name(key: str) -> str:
    """Drop the prefix of `observations/images/wrist`, or the suffix of `/wrist/image_raw`."""
    if key.startswith("/"):
        return flat_name(re.sub(r"(?<=.)(/image(_raw|_rect\w*|_color)?)?(/compressed)?$", "", key))
    name = re.sub(r"^observations?\.(images?\.)?", "", key.strip().rpartition("/")[2])
    require(name, "A camera has no name. Write --camera NAME.")
    return name


@dataclass(frozen=True, eq=False)
class Selection:
    name: str
    pattern: str
    part: slice
    key: str | None = None
    """For a column of held keys, the one that is meant."""

    def columns(self, names: Sequence[str], called: Mapping[str, str] = {}) -> list[str]:
        """Pick NAME; else NAME_0, NAME_1, ...; else NAME_*; else components by their own names."""
        flat, pattern = {name: flat_name(name) for name in names}, flat_name(self.pattern)
        tails = {n: x.removeprefix(f"{pattern}_") for n, x in flat.items()}
        numbered = [name for name, tail in tails.items() if tail != flat[name] and tail.isdecimal()]
        owned = {n: flat_name(f"{n.rpartition('_')[0]}_{own}") for n, own in called.items()}
        return (
            [name for name in names if matches(name, [self.pattern])]
            or [name for name in names if matches(flat[name], [pattern])]
            or sorted(numbered, key=lambda name: int(tails[name]))
            or [name for name, tail in tails.items() if tail != flat[name]]
            or [name for name in called if matches(flat_name(called[name]), [pattern])]
            or [name for name in called if matches(owned[name], [pattern])]
        )


def parse_selection(text: str, key: str | None = None) -> Selection:
    """Read `joints`, `joint_*`, `state[2]` or `state[:2]`."""
    match = re.fullmatch(r"([^][]+?)(?:\[(?:(\d+)|(-?\d*):(-?\d*))\])?", text.strip())
    if match is None or not (name := label_name(match[1]).replace("*", "").strip("_.")):
        raise VidrepError(f"{text!r} names no column. Write it like joints, or 'state[:2]'.")
    one, start, stop = (int(each) if each else None for each in match.groups()[1:])
    part = slice(start, stop) if one is None else slice(one, one + 1)
    return Selection(name, label_name(match[1]), part, key)


def parse_actions(text: str) -> list[Selection]:
    """Read `steering,throttle`, `mouse_*`, `action[:6]` or `keys=w`."""
    column, _, key = text.partition("=")
    return [parse_selection(each, key or None) for each in column.split(",")]


def parse_episodes(text: str) -> list[range | str]:
    """Read `3,10:20,valid`: numbers, ranges without their end, and the names of subsets."""
    chosen: list[range | str] = []
    for item in map(str.strip, text.split(",")):
        span = re.fullmatch(r"(\d*):(\d*)", item)
        require(
            span or re.fullmatch(r"\w+", item),
            f"{item!r} names no episodes. Write --episodes like 3,10:20, where 20 is left out.",
        )
        number = str(int(item)) if item.isdecimal() else item
        chosen.append(range(int(span[1] or 0), int(span[2] or sys.maxsize)) if span else number)
    return chosen
