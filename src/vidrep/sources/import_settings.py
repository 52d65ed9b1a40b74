"""The settings of `vidrep import`."""

import re
from dataclasses import dataclass

from tyro.conf import UseAppendAction

from vidrep.core.errors import VidrepError, require
from vidrep.core.settings import check_at_least
from vidrep.data.geometry import Box, Geometry
from vidrep.noise.spec import parse_noise

MAX_STORED_SIDE = 4096


@dataclass(frozen=True, kw_only=True)
class ImportSettings:
    size: str = "64x64"
    """Width and height of the stored frames, as WxH. Frames are stretched to it."""
    crop: str | None = None
    """Keep only this part of each upright source frame: WxH+X+Y, in pixels from the top left."""
    pad: bool = False
    """Keep the aspect ratio and fill the rest with black, instead of stretching."""
    grey: bool = False
    """Store one grey channel instead of RGB."""
    stride: int = 1
    """Keep every Nth frame, with the action taken from it. Rewards in between are summed."""
    fps: float | None = None
    """Keep at most this many frames a second, going by a video's timestamps."""
    cut_scenes: bool = False
    """Start a new episode wherever the picture changes abruptly."""
    frames_key: str | None = None
    """The array that holds the frames, where a file or an episode has several that could."""
    incoming_actions: bool = False
    """A row's action and reward lead into its frame, as in DrQ-v2 and V-D4RL."""
    distractor: UseAppendAction[tuple[str, ...]] = ()
    """A label that is a distractor, not state; * matches any text."""
    discrete: UseAppendAction[tuple[str, ...]] = ()
    """A label, or `action`, to read as classes; * matches any text."""
    continuous: UseAppendAction[tuple[str, ...]] = ()
    """A label, or `action`, to read as quantities; * matches any text."""
    noise: UseAppendAction[tuple[str, ...]] = ()
    """Noise, such as diamonds:count=10,size=4, gaussian:std=0.001 or mask:ratio=0.4."""
    seed: int = 0
    """Seed of the diamonds."""
    skip_bad: bool = False
    """Leave out inputs that cannot be imported, and list them, instead of stopping."""
    workers: int | None = None
    """Threads to use; by default one a core. The dataset does not depend on it."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "stride", "workers")
        check_at_least(self, 0, "seed")
        require(
            self.fps is None or 0 < self.fps < float("inf"),
            f"fps is {self.fps}. Give a number above 0.",
        )
        require(
            self.fps is None or self.stride == 1,
            "--stride and --fps both choose the frames to keep. Give one of them.",
        )
        parse_noise(self.noise)
        self.geometry()

    def geometry(self) -> Geometry:
        width, height = _numbers("size", self.size, r"(\d+)x(\d+)", "WxH, such as 64x64")
        require(
            max(width, height) <= MAX_STORED_SIDE,
            f"size is {self.size}, and the limit is {MAX_STORED_SIDE} a side. Give a smaller size.",
        )
        crop = None
        if self.crop is not None:
            form = "WxH+X+Y, such as 640x480+320+0"
            *size, x, y = _numbers("crop", self.crop, r"(\d+)x(\d+)\+(\d+)\+(\d+)", form)
            crop = Box(x, y, *size)
        return Geometry((height, width, 1 if self.grey else 3), crop, self.pad)


def _numbers(name: str, text: str, pattern: str, form: str) -> list[int]:
    """Read the numbers of a setting that begins with a width and a height."""
    match = re.fullmatch(pattern, text.lower().replace(" ", ""))
    if not match or not int(match[1]) or not int(match[2]):
        raise VidrepError(f"{name} is {text!r}. Give it as {form}, with sides of at least 1.")
    return [int(group) for group in match.groups()]
