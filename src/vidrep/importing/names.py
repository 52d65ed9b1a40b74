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


def is_action(key: str) -> bool:
    return plain_name(key.partition("/")[0]).removesuffix("s") == "action"


def is_about_action(name: str) -> bool:
    return is_action(re.split(r"[_.]", plain_name(name))[0])


def with_usual_names(columns: Mapping[str, T]) -> dict[str, T]:
    taken = {plain_name(key.partition("/")[0]).removesuffix("s") for key in columns}
    short = {name: usual for name, usual in SHORT_NAMES.items() if usual not in taken}
    return {short.get(plain_name(key), key): value for key, value in columns.items()}


def camera_name(key: str) -> str:
    """Drop the prefix of a key such as `observations/images/wrist`."""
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

    def columns(self, names: Sequence[str]) -> list[str]:
        """Pick the labels that are meant: NAME; else NAME_0, NAME_1, ...; else NAME_*."""
        for pattern in (self.pattern, self.pattern.replace(".", "_")):  # as JSON is nested
            tails = {name: name.removeprefix(f"{pattern}_") for name in names}
            numbered = [name for name, tail in tails.items() if tail != name and tail.isdecimal()]
            if found := (
                [name for name in names if matches(name, [pattern])]
                or sorted(numbered, key=lambda name: int(tails[name]))
                or [name for name, tail in tails.items() if tail != name]
            ):
                return found
        return []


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
