"""Bring pixels of any type to 8 bits, and refuse a range that is ambiguous."""

import math
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.source import Film

SLACK = 0.01  # of the range; filters overshoot
LEAST_PEAK = 16  # floats that stay below this were hardly meant to run to 255
DEPTHS = (255, 1023, 4095, 16383, 65535)  # that cameras store in 16 bits


class White(NamedTuple):
    type: str
    value: int


def is_deep(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.str[1:] == "u2"


def judged_white(name: str, film: Film) -> White | None:
    """It may take all frames, since the first may be dark."""
    least, greatest, floats = math.inf, -math.inf, False
    with closing(film.pictures()) as pictures:
        for pixels in (np.asarray(each.pixels) for each in pictures):
            least, greatest = min(float(pixels.min()), least), max(float(pixels.max()), greatest)
            floats = pixels.dtype.kind == "f"
            if not greatest <= (LEAST_PEAK if floats else DEPTHS[-2]):
                break
    white = 1 if greatest < LEAST_PEAK else 255
    white = white if floats else min(each for each in DEPTHS if each >= greatest)
    _check_range(name, least, greatest, white, floats)
    return White("float" if floats else "uint16", white) if greatest else None


def to_bytes(name: str, pixels: NDArray[Any], white: float | None) -> NDArray[np.uint8]:
    """Return [H, W, 1 or 3]."""
    if pixels.dtype != np.uint8:
        kind = pixels.dtype.kind
        white = 1 if kind == "b" else white or (DEPTHS[-1] if is_deep(pixels.dtype) else 255)
        least, greatest = float(pixels.min()), float(pixels.max())
        _check_range(name, least, greatest, white, kind == "f")
        if kind == "f" or white != 255:
            floats = pixels.astype(np.float32, copy=False)
            pixels = np.rint(floats if white == 255 else floats * (255 / white))
        pixels = (pixels.clip(0, 255) if least < 0 or greatest > white else pixels).astype(np.uint8)
    if pixels.shape[2] == 4:
        require(
            pixels[..., 3].min() == 255 or not pixels[..., 3].any(),
            f"{name} has 4 channels, which are ambiguous: RGBA that is not opaque, or a stack of "
            "grey frames. Keep only the three colours, or pass --stacked 4.",
        )
    return pixels[..., :3]


def _check_range(name: str, least: float, greatest: float, white: float, floats: bool) -> None:
    slack = SLACK * white * floats
    if not math.isfinite(least + greatest):
        raise VidrepError(f"{name} has pixels that are NaN or infinite. Fix them.")
    if least < -slack or greatest > white + slack:
        raise VidrepError(
            f"{name} has pixels from {least:g} to {greatest:g}, a range that is ambiguous. Give "
            "uint8, or floats from 0 to 1, or pixels from 0 to the value of --white."
        )
