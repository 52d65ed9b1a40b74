"""What a shard notes about its sources, and how the notes of several are put together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from vidrep.core.errors import require
from vidrep.core.progress import say
from vidrep.data.columns import LABEL
from vidrep.data.geometry import Shape
from vidrep.data.shard_notes import Matched, Notes
from vidrep.importing.recording import PixelRange

MAX_REMARKS = 20


@dataclass
class Findings:
    """Of one source. They count only once all of it has been read."""

    shapes: dict[str, set[Shape]]
    remarks: list[str] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)
    ranges: list[PixelRange] = field(default_factory=list)
    matches: dict[str, Matched] = field(default_factory=dict)
    start: float = 0.0
    """That of its pictures."""

    def note(self, notes: Notes, name: str) -> None:
        first, *others = self.shapes
        notes["shapes"] = _with_shapes(notes["shapes"], self.shapes[first])
        for camera in others:
            known = notes.setdefault("other_shapes", {})
            known[camera] = _with_shapes(known.get(camera, ()), self.shapes[camera])
        notes["remarks"] = dict.fromkeys(self.remarks, name) | notes["remarks"]
        note_kinds(notes["columns"], {column: [kind, name] for column, kind in self.kinds.items()})
        if self.names:
            notes["names"] = self.names | notes.get("names", {})
        for each in self.ranges:
            note_ranges(notes.setdefault("ranges", {}), {each.type: [str(each.white), name]})
        if self.matches:
            _note_matches(notes.setdefault("matches", {}), self.matches)


def _with_shapes(known: Sequence[Sequence[int]], new: set[Shape]) -> list[Shape]:
    return sorted(new | {(height, width, channels) for height, width, channels in known})


def source_shapes(notes: Sequence[Notes], camera: str | None) -> list[Shape]:
    """Of a camera's source frames. None means the first."""
    found = (n.get("other_shapes", {}).get(camera) if camera else n.get("shapes") for n in notes)
    return _with_shapes([shape for shapes in found for shape in shapes or ()], set())


def note_kinds(known: dict[str, list[str]], new: Mapping[str, list[str]]) -> None:
    """Add to each column's kind and first source. Neither of two that differ is the bad one."""
    for column, (kind, source) in new.items():
        first_kind, first_source = known.setdefault(column, [kind, source])
        require(
            kind == first_kind,
            f"{column.removeprefix(LABEL)} is {first_kind} in {first_source} and {kind} in "
            f"{source}. Give it one form throughout, or make separate datasets.",
        )


def note_ranges(known: dict[str, list[str]], new: Mapping[str, list[str]]) -> None:
    """Likewise for the value of white, so that no episode is scaled differently from another."""
    for type_, (white, source) in new.items():
        first_white, first_source = known.setdefault(type_, [white, source])
        require(
            white == first_white,
            f"It is ambiguous what white is in the {type_} frames: {first_white} by the look of "
            f"{first_source}, and {white} by that of {source}. Give it with --white.",
        )


def _note_matches(known: dict[str, Matched], new: Mapping[str, Matched]) -> None:
    for how, each in new.items():
        if (before := known.get(how)) is not None:
            gaps = [gap for gap in (before["gap"], each["gap"]) if gap is not None]
            each = {
                "log": before["log"],
                "recordings": before["recordings"] + each["recordings"],
                "frames": before["frames"] + each["frames"],
                "with_action": before["with_action"] + each["with_action"],
                "gap": max(gaps, default=None),
            }
        known[how] = each


def check_agreement(notes: Sequence[Notes]) -> list[str]:
    """Refuse shards whose columns or pixels mean different things. Return the columns' names."""
    kinds: dict[str, list[str]] = {}
    ranges: dict[str, list[str]] = {}
    for each in notes:
        note_kinds(kinds, each.get("columns", {}))
        note_ranges(ranges, each.get("ranges", {}))
    return [name.removeprefix(LABEL) for name in kinds]


def say_notes(notes: Sequence[Notes]) -> None:
    remarks: dict[str, str] = {}
    matches: dict[str, Matched] = {}
    for each in notes:
        remarks = each["remarks"] | remarks
        _note_matches(matches, each.get("matches", {}))
    for remark, source in islice(remarks.items(), MAX_REMARKS):
        say(f"{source}: {remark}")
    if len(remarks) > MAX_REMARKS:
        say(f"{len(remarks) - MAX_REMARKS:,} more remarks are left out.")
    for how, match in matches.items():
        others = match["recordings"] - 1
        logs = match["log"] + f" and {others:,} more" * bool(others)
        gap = ""
        if match["gap"] is not None:
            gap = f" The largest gap in time from a frame to a row is {match['gap']:.3f} s."
        say(
            f"{logs}: rows were matched to frames by {how}. {match['with_action']:,} of "
            f"{match['frames']:,} frames got an action, not counting each episode's last.{gap}"
        )
