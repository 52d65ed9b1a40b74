"""How source frames became stored frames. A dataset records it, and its encoders repeat it."""

from dataclasses import dataclass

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


def describe(shape: tuple[int, ...]) -> str:
    """Spell a frame's shape as users do: width first."""
    if len(shape) != 3:
        return f"shape {tuple(shape)}"
    height, width, channels = shape
    return f"{width}x{height} " + {1: "grey", 3: "RGB"}.get(channels, f"with {channels} channels")
