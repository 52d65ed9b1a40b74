"""What ROS messages hold: a picture, or named numbers."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.formats.images import decoded
from vidrep.importing.source import Picture, check_frame_size, damage_explained

PICTURES = ("Image", "CompressedImage")
USUAL = ("JointState", "Twist", "TwistStamped", "Joy")  # read even if no option names them
# Each encoding's channels, in the order of red, green and blue. OpenCV's own are BGR.
ORDERS = {
    **dict.fromkeys(["rgb8", "rgba8", "rgb16", "rgba16"], (0, 1, 2)),
    **dict.fromkeys(["bgr8", "bgra8", "bgr16", "bgra16", "8uc3", "8uc4"], (2, 1, 0)),
    **dict.fromkeys(["mono8", "mono16", "8uc1", "16uc1"], (0,)),
    **dict.fromkeys(["yuv422", "uyvy"], (1, 0)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (0, 1)),
    **{f"bayer_{tile}8": (0,) for tile in ("rggb", "bggr", "gbrg", "grbg")},
}
MOST_NUMBERS = 256


def stamp_of(message: Any) -> float:
    """Return NaN for a message that has none."""
    stamp = message.header.stamp if hasattr(message, "header") else None
    return (stamp and stamp.sec + stamp.nanosec / 1e9) or np.nan


def pixels_of(name: str, message: Any) -> VideoFrame | NDArray[Any]:
    if hasattr(message, "format"):
        pixels = decoded(name, message.data.tobytes())
        # OpenCV wrote the file, and took whatever it was given for BGR.
        return pixels[..., ::-1] if message.format.endswith("compressed rgb8") else pixels
    encoding, height, width = message.encoding.lower(), message.height, message.width
    require(
        encoding in ORDERS,
        f"{name} has the encoding {message.encoding}. Choose another --camera, or record it as "
        f"one of: {', '.join(ORDERS)}.",
    )
    check_frame_size(name, width, height)
    order = list(ORDERS[encoding])
    channels = 4 if re.search(r"^...a\d|c4", encoding) else len(order)
    dtype = np.dtype(("<u2", ">u2")[bool(message.is_bigendian)] if "16" in encoding else "u1")
    with damage_explained(name, "an image"):
        rows = message.data.reshape(height, message.step)[:, : width * channels * dtype.itemsize]
        pixels = np.ascontiguousarray(rows).view(dtype).reshape(height, width, channels)[..., order]
        if encoding.startswith("bayer"):
            return VideoFrame.from_ndarray(np.ascontiguousarray(pixels[..., 0]), encoding)
        return VideoFrame.from_ndarray(pixels.copy(), "yuyv422") if channels == 2 else pixels


def is_deep(picture: Picture) -> bool:
    return isinstance(picture.pixels, np.ndarray) and picture.pixels.itemsize > 1


def numbers_of(message: Any) -> Iterator[tuple[str, str, float]]:
    """Yield the part of the message that each number is in, its name there, and its value."""
    if hasattr(message, "effort") and hasattr(message, "name"):
        for part in ("position", "velocity", "effort"):
            for joint, value in zip(message.name, getattr(message, part), strict=False):
                yield part.removeprefix("position"), joint, value
    elif hasattr(message, "axes"):
        yield from (("axes", f"axis_{n}", value) for n, value in enumerate(message.axes))
        yield from (("buttons", f"button_{n}", value) for n, value in enumerate(message.buttons))
    else:
        inner = message.twist if hasattr(getattr(message, "twist", None), "linear") else message
        yield from (("", name.strip("."), value) for name, value in _leaves("", inner))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if dataclasses.is_dataclass(value):
        for each in (x.name for x in dataclasses.fields(value)):
            if each not in ("header", "layout", "covariance") and not each.isupper():
                yield from _leaves(f"{name}.{each}", getattr(value, each))
    elif isinstance(value, np.ndarray | list) and len(value) <= MOST_NUMBERS:
        for place, each in enumerate(value):
            yield from _leaves(f"{name}_{place}", each)
    elif isinstance(value, int | float | np.number):
        yield name, float(value)
