"""The settings of `vidrep import`."""

import codecs
from dataclasses import dataclass

from vidrep.core.errors import VidrepError, require
from vidrep.core.limits import check_range
from vidrep.data.geometry import Geometry, parse_crop, parse_size
from vidrep.noise.spec import NoiseSpecs, parse_noise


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
    white: float | None = None
    """The value of white in arrays that are not uint8, such as 1023 for 10 bits."""
    encoding: str | None = None
    """The encoding of tables, such as cp1250 or shift_jis, where it is not recognised."""
    incoming_actions: bool = False
    """A row's action and reward lead into its frame, as in DrQ-v2 and V-D4RL."""
    distractor: tuple[str, ...] = ()
    """A label that is a distractor, not state; * matches any text."""
    discrete: tuple[str, ...] = ()
    """A label, or `action`, to read as classes; * matches any text."""
    continuous: tuple[str, ...] = ()
    """A label, or `action`, to read as quantities; * matches any text."""
    noise: NoiseSpecs = ()
    """Noise, such as diamonds:count=10,size=4, gaussian:std=0.001 or mask:ratio=0.4."""
    seed: int = 0
    """Seed of the diamonds."""
    skip_bad: bool = False
    """Leave out inputs that cannot be imported, and list them, instead of stopping."""
    workers: int | None = None
    """Threads to use; by default one a core. The dataset does not depend on it."""

    def __post_init__(self) -> None:
        check_range(self, 1, "stride", "workers")
        check_range(self, 0, "seed")
        require(
            self.fps is None or 0 < self.fps < float("inf"),
            f"fps is {self.fps}. Give a number above 0.",
        )
        require(
            self.fps is None or self.stride == 1,
            "--stride and --fps both choose the frames to keep. Give one of them.",
        )
        check_range(self, 1e-9, "white")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise VidrepError(f"{self.encoding!r} is no encoding. Write it like cp1250.") from None
        parse_noise(self.noise)
        self.geometry()

    def geometry(self) -> Geometry:
        width, height = parse_size(self.size)
        crop = None if self.crop is None else parse_crop(self.crop)
        return Geometry((height, width, 1 if self.grey else 3), crop, self.pad)
