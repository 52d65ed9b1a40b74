"""The settings of `vidrep import`."""

import codecs
from dataclasses import dataclass

from vidrep.core.errors import VidrepError, require
from vidrep.core.limits import check_range
from vidrep.core.settings import Names
from vidrep.data.action_share import check_share
from vidrep.data.geometry import Geometry, Shape, parse_crop, parse_size
from vidrep.data.observations import CAMERA
from vidrep.importing.names import Selection, camera_name, parse_selection
from vidrep.noise.spec import parse_noise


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
    camera: Names = ()
    """A camera, as NAME or NAME=WxH: an array, or the videos that have NAME in their path.
    Repeatable; the first is the dataset's main one."""
    input: Names = ()
    """An array or columns that a policy may read, such as joints or 'state[:2]'. Repeatable."""
    action_share: float | None = None
    """Keep the actions of only this share of the episodes, to try fewer labels."""
    frames_key: str | None = None
    """The array that holds the frames, where a file or an episode has several that could."""
    white: float | None = None
    """The value of white in arrays that are not uint8, such as 1023 for 10 bits."""
    encoding: str | None = None
    """The encoding of tables, such as cp1250 or shift_jis, where it is not recognised."""
    incoming_actions: bool = False
    """A row's action and reward lead into its frame, as in DrQ-v2 and V-D4RL."""
    distractor: Names = ()
    """A label that is a distractor, not state; * matches any text."""
    discrete: Names = ()
    """A label, or `action`, to read as classes; * matches any text."""
    continuous: Names = ()
    """A label, or `action`, to read as quantities; * matches any text."""
    noise: Names = ()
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
        for kind in parse_noise(self.noise).in_scene():
            raise VidrepError(f"The noise {kind} needs a simulator. Give it to `vidrep collect`.")
        check_share(self.action_share)
        require(
            not (self.camera and self.frames_key),
            "--camera and --frames-key both name frames. Give --camera alone.",
        )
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
            width, height = parse_size(size or self.size)
            crop = None if self.crop is None else parse_crop(self.crop)
            found[camera_name(key)] = Geometry(
                (height, width, 1 if self.grey else 3), crop, self.pad
            )
        return found

    def shapes(self) -> list[Shape]:
        return [geometry.shape for geometry in self.cameras().values()]

    def inputs(self) -> list[Selection]:
        return [parse_selection(each) for each in self.input]
