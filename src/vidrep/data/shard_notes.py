"""What an import leaves in the header of each shard: its part of the plan."""

from typing import Any, Required, TypedDict

from vidrep.data.geometry import Shape


class Skipped(TypedDict):
    input: str
    reason: str


class Entry(TypedDict, total=False):
    """How one source is read. What does not apply is left out, and format 2 has only five keys."""

    name: Required[str]
    episodes: Required[int]
    frames: str | None
    """A hash of the state of its files of frames, where that is known."""
    steps: str | None
    """Likewise of its log."""
    whole: bool
    """Whether its frames and their times are all stored, with nothing drawn on them."""
    format: str
    options: dict[str, Any]
    """Those in force that are not the default, apart from the dataset's own."""
    length: int
    """The frames that are kept."""
    rate: float
    repeat: int
    """The source's steps for each that is kept."""
    cameras: dict[str, list[Shape]]
    """With the shapes of their source frames, once those are decoded."""
    logs: list[str]
    shared: bool
    """Whether its log is for other recordings too."""
    matched: str
    """How the log's rows meet the frames."""
    gap: float
    """The most seconds between a frame and the row that is nearest to it."""
    with_action: int
    roles: dict[str, list[str]]
    """The columns that make the action, each input, the reward and the labels."""
    relative: list[str]
    guesses: dict[str, str]
    """What was judged from the look of it, and must be the same in all sources."""
    remarks: list[str]


class Notes(TypedDict, total=False):
    inputs: str
    """A hash of the files' states, or of the episodes that were given."""
    taken: int
    round: int
    """Of an agent's practice."""
    skipped: list[Skipped]
    sources: list[Entry]
