"""What an import leaves in the header of each shard."""

from typing import TypedDict

from vidrep.data.geometry import Shape


class Skipped(TypedDict):
    input: str
    reason: str


class Stored(TypedDict):
    """One source of a shard's episodes."""

    name: str
    episodes: int
    frames: str | None
    """A hash of the state of its files of frames, where that is known."""
    steps: str | None
    """Likewise of its log, and of the settings that it was read with."""
    whole: bool
    """Whether its frames and their times are all stored, with nothing drawn on them."""


class Matched(TypedDict):
    """The logs whose rows were matched to frames in one way."""

    log: str
    """The first of them."""
    recordings: int
    frames: int
    with_action: int
    gap: float | None


class Notes(TypedDict, total=False):
    """What an import needs back from a shard, to finish the dataset or to resume."""

    inputs: str
    """A hash of the files' states, or of the episodes that were given."""
    taken: int
    shapes: list[Shape]
    """Of the first camera's source frames."""
    other_shapes: dict[str, list[Shape]]
    skipped: list[Skipped]
    remarks: dict[str, str]
    """Each with the first source that it is about."""
    columns: dict[str, list[str]]
    """Each column's kind, and the first source that had it."""
    names: dict[str, list[str]]
    """Of the components of the action and of the inputs, where a source has any."""
    ranges: dict[str, list[str]]
    sources: list[Stored]
    matches: dict[str, Matched]
