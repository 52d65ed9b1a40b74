"""The settings of `vidrep import`."""

import math
import re
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from vidrep.core.errors import VidrepError, require
from vidrep.core.limits import Count, Whole, at_least
from vidrep.core.settings import Names
from vidrep.data.action_share import check_share
from vidrep.data.geometry import Geometry, Shape, parse_crop, parse_size
from vidrep.data.observations import CAMERA
from vidrep.importing.names import (
    Selection,
    camera_name,
    parse_actions,
    parse_episodes,
    parse_selection,
)
from vidrep.noise.spec import parse_noise

SIZE, NOTHING = "64x64", "none"
# What an option is about. The others are the dataset's own, or for one command.
OF_FRAMES = ("stride", "fps", "cut_scenes", "stacked", "first_axis", "bgr", "flip", "white")
OF_LOGS = (
    *("action", "columns", "relative", "discrete", "continuous", "encoding", "log_offset"),
    *("hold_rows", "incoming_actions", "outgoing_actions"),
)
FOR_ONE_COMMAND = ("episodes", "action_share", "skip_bad", "workers")


@dataclass(frozen=True, kw_only=True)
class ImportSettings:
    size: str | None = None
    """Width and height of the stored frames, as WxH. Frames are stretched to it. By default 64x64,
    but vidrep's own datasets keep theirs."""
    crop: str | None = None
    """Keep only this part of each upright source frame: WxH+X+Y, in pixels from the top left."""
    pad: bool = False
    """Keep the aspect ratio and fill the rest with black, instead of stretching."""
    grey: bool = False
    """Store one grey channel instead of RGB."""
    stride: Count = 1
    """Keep every Nth frame, with the action taken from it. Rewards in between are summed.
    The frame on which a task ends is always kept."""
    fps: float | None = None
    """Keep at most this many frames a second, going by a video's timestamps."""
    cut_scenes: bool = False
    """Start a new episode wherever the picture changes abruptly."""
    camera: Names = ()
    """A camera, as NAME or NAME=WxH: an array, or the videos that have NAME in their path.
    Repeatable; the first is the dataset's main one."""
    input: Names = ()
    """An array or columns that a policy may read, such as joints or 'state[:2]'. Repeatable."""
    action: Names = ()
    """The columns or arrays that are the action, such as steering or 'mouse_*'. keys=w is 1 while
    the column keys holds w. Repeatable."""
    columns: Names = ()
    """The names of the columns of tables without a header, such as image,steering,throttle."""
    relative: Names = ()
    """Columns that are movements since the last row, such as a mouse's, and so add up where rows
    are merged. Repeatable. `none` stops names such as dx from being taken for movements."""
    log_offset: float | None = None
    """Match rows to frames by time, after adding these seconds to the log's. A clock that never
    meets the frames' counts from its first row."""
    hold_rows: bool = False
    """Keep each row in force until the next, however long that takes. It is for a log that has
    a row only when something changes, as a gamepad's has."""
    episodes: Names = ()
    """Only these episodes of a dataset: numbers, ranges such as 10:20 (without 20), or a
    robomimic mask, with commas between."""
    action_share: float | None = None
    """Keep the actions of only this share of the episodes, to try fewer labels."""
    stacked: Count | None = None
    """Arrays hold this many frames at each step, of which the last is kept."""
    first_axis: Literal["time", "episodes"] | None = None
    """Whether arrays are [T, envs, H, W, C] or [episodes, T, H, W, C], where it does not show."""
    bgr: bool = False
    """The colours are in OpenCV's order: blue, green, red."""
    flip: Literal["vertical", "horizontal", "both", "none"] | None = None
    """Mirror the frames: vertical for OpenGL's, and both for a camera that hung upside down."""
    white: Annotated[float, at_least(1e-09)] | None = None
    """The value of white in frames of more than 8 bits, such as 1023 for 10."""
    encoding: str | None = None
    """The encoding of tables, such as cp1250 or shift_jis, where it is not recognised."""
    incoming_actions: bool = False
    """A row's action and reward lead into its frame. LIBERO's and DrQ-v2's do so by default."""
    outgoing_actions: bool = False
    """A row's action and reward follow its frame, even in those formats."""
    distractor: Names = ()
    """A label that is a distractor, not state; * matches any text."""
    discrete: Names = ()
    """A label, or `action`, to read as classes; * matches any text."""
    continuous: Names = ()
    """A label, or `action`, to read as quantities; * matches any text."""
    noise: Names = ()
    """Noise, such as diamonds:count=10,size=4, gaussian:std=0.001 or mask:ratio=0.4."""
    seed: Whole = 0
    """Seed of the diamonds."""
    skip_bad: bool = False
    """Leave out inputs that cannot be imported, and list them, instead of stopping."""
    workers: Count | None = None
    """Threads to use; by default one a core. The dataset does not depend on it."""

    def __post_init__(self) -> None:
        require(
            self.fps is None or 0 < self.fps < float("inf"),
            f"fps is {self.fps}. Give a number above 0.",
        )
        require(
            self.fps is None or self.stride == 1,
            "--stride and --fps both choose the frames to keep. Give one of them.",
        )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise VidrepError(f"{self.encoding!r} is no encoding. Write it like cp1250.") from None
        for kind in parse_noise(self.noise).in_scene():
            raise VidrepError(f"The noise {kind} needs a simulator. Give it to `vidrep collect`.")
        require(math.isfinite(self.log_offset or 0), "log_offset is not finite. Give seconds.")
        require(
            not (self.incoming_actions and self.outgoing_actions),
            "--incoming-actions and --outgoing-actions contradict each other. Give one.",
        )
        self.actions()
        self.movements()
        self.chosen_episodes()
        check_share(self.action_share)
        names = [
            *(camera_name(each.partition("=")[0]) for each in self.camera or [CAMERA]),
            *(each.name for each in self.inputs()),
        ]
        for name in names:
            require(names.count(name) == 1, f"{name} names two cameras or inputs. Give each once.")
        self.cameras()

    def camera_keys(self) -> list[str]:
        """What the sources call each camera."""
        return [each.partition("=")[0].strip() for each in self.camera]

    def cameras(self) -> dict[str, Geometry]:
        found = {}
        for key, _, size in (each.partition("=") for each in self.camera or [CAMERA]):
            width, height = parse_size(size or self.size or SIZE)
            crop = None if self.crop is None else parse_crop(self.crop)
            found[camera_name(key)] = Geometry(
                (height, width, 1 if self.grey else 3), crop, self.pad
            )
        return found

    def shapes(self) -> list[Shape]:
        return [geometry.shape for geometry in self.cameras().values()]

    def inputs(self) -> list[Selection]:
        return [parse_selection(each) for each in self.input]

    def actions(self) -> list[Selection]:
        return [selection for each in self.action for selection in parse_actions(each)]

    def movements(self) -> list[Selection]:
        return [x for each in self.relative if each != NOTHING for x in parse_actions(each)]

    def given(self) -> dict[str, Any]:
        """Those that are not the default."""
        defaults = {each.name: each.default for each in fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def column_names(self) -> list[str]:
        return [name.strip() for each in self.columns for name in re.split("[,;]", each)]

    def chosen_episodes(self) -> list[range | str]:
        return [item for each in self.episodes for item in parse_episodes(each)]
