"""How source frames became stored frames. A dataset records it, and its encoders repeat it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vidrep.core.errors import VidrepError, require

MAX_STORED_SIDE = 4096
Shape = tuple[int, int, int]  # height, width, channels
LUMA = (0.299, 0.587, 0.114)  # weights of red, green and blue in a grey frame (BT.601)


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Geometry:
    """Crop, resize with an antialiased bilinear filter, pad with black, and turn grey if C is 1."""

    shape: Shape
    """Of a stored frame."""
    crop: Box | None = None
    """The part of a source frame to keep."""
    pad: bool = False
    """Keep the aspect ratio and centre the picture, instead of stretching it."""
    sources: tuple[Shape, ...] = ()
    """The shapes of the upright source frames."""

    @property
    def accepted(self) -> list[Shape]:
        """The shapes in which frames may be given, the stored one first."""
        return list(dict.fromkeys([self.shape, *self.sources]))

    def cropped(self, height: int, width: int) -> Box:
        """Return the part of a source frame that is kept."""
        return self.crop or Box(0, 0, width, height)

    def placed(self, height: int, width: int) -> Box:
        """Return the part of a stored frame that a source frame fills."""
        full_height, full_width, _ = self.shape
        if not self.pad:
            return Box(0, 0, full_width, full_height)
        kept = self.cropped(height, width)
        scale = min(full_width / kept.width, full_height / kept.height)
        width, height = max(1, round(kept.width * scale)), max(1, round(kept.height * scale))
        return Box((full_width - width) // 2, (full_height - height) // 2, width, height)

    def frames_otherwise(self, other: "Geometry") -> bool:
        """Whether the two make different pictures, of one shape, from the same source frame."""
        sizes = [each[:2] for each in self.sources if each in other.sources]
        return self.shape == other.shape and any(
            (self.cropped(*size), self.placed(*size)) != (other.cropped(*size), other.placed(*size))
            for size in sizes
        )


def describe(shape: Sequence[int]) -> str:
    """Spell a frame's shape as users do: width first."""
    if len(shape) != 3:
        return f"shape {tuple(shape)}"
    height, width, channels = shape
    return f"{width}x{height} " + {1: "grey", 3: "RGB"}.get(channels, f"with {channels} channels")


def parse_size(text: str) -> tuple[int, int]:
    """Read WxH."""
    width, height = _numbers("size", text, r"(\d+)x(\d+)", "WxH, such as 64x64")
    require(
        max(width, height) <= MAX_STORED_SIDE,
        f"size is {text}, and the limit is {MAX_STORED_SIDE} a side. Give a smaller size.",
    )
    return width, height


def parse_crop(text: str) -> Box:
    """Read WxH+X+Y."""
    form = "WxH+X+Y, such as 640x480+320+0"
    width, height, x, y = _numbers("crop", text, r"(\d+)x(\d+)\+(\d+)\+(\d+)", form)
    return Box(x, y, width, height)


def _numbers(name: str, text: str, pattern: str, form: str) -> list[int]:
    """Read the numbers of a setting that begins with a width and a height."""
    match = re.fullmatch(pattern, text.lower().replace(" ", ""))
    if not match or not int(match[1]) or not int(match[2]):
        raise VidrepError(f"{name} is {text!r}. Give it as {form}, with sides of at least 1.")
    return [int(group) for group in match.groups()]
