"""How users name columns, cameras and parts of a vector."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from vidrep.core.errors import VidrepError, require

GROUPS = {"labels", "observations", "observation", "obs"}  # left out of their members' names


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


def camera_name(key: str) -> str:
    """Drop the prefix of a key such as `observations/images/wrist`."""
    name = re.sub(r"^observations?\.(images?\.)?", "", key.strip().rpartition("/")[2])
    require(name, "A camera has no name. Write --camera NAME.")
    return name


class Selection(NamedTuple):
    name: str
    pattern: str
    part: slice

    def columns(self, names: Sequence[str]) -> list[str]:
        """Pick the labels that are meant: NAME; else NAME_0, NAME_1, ...; else NAME_*."""
        tails = {name: name.removeprefix(f"{self.pattern}_") for name in names}
        numbered = [name for name, tail in tails.items() if tail != name and tail.isdecimal()]
        return (
            [name for name in names if matches(name, [self.pattern])]
            or sorted(numbered, key=lambda name: int(tails[name]))
            or [name for name, tail in tails.items() if tail != name]
        )


def parse_selection(text: str) -> Selection:
    """Read `joints`, `joint_*`, `state[2]` or `state[:2]`."""
    match = re.fullmatch(r"([^][]+?)(?:\[(?:(\d+)|(-?\d*):(-?\d*))\])?", text.strip())
    if match is None or not (name := label_name(match[1]).replace("*", "").strip("_.")):
        raise VidrepError(f"{text!r} names no input. Write it like joints, or 'state[:2]'.")
    one, start, stop = (int(each) if each else None for each in match.groups()[1:])
    return Selection(
        name, label_name(match[1]), slice(start, stop) if one is None else slice(one, one + 1)
    )
