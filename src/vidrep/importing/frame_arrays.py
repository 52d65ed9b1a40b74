"""Read an array of frames in any usual layout and range, and refuse one that is ambiguous."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.recording import Picture, PixelRange, check_frame_size

CHANNELS = (1, 3, 4)
DRQ_STACK = 9  # three RGB frames, the newest last
MAX_COLUMN_BYTES = 2**30
MAX_ROWS = 10**8
SLACK = 0.01  # of the range; filters overshoot
LEAST_PEAK = 16  # floats that stay below this were hardly meant to run to 255


@dataclass(frozen=True)
class LazyArray:
    """An array that need not fit in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    pieces: Callable[[int], Iterator[NDArray[Any]]]
    """Yields, in order, the subarrays that have the given number of axes."""

    @staticmethod
    def of(array: Any) -> "LazyArray":
        """Wrap whatever has a shape and can be indexed: NumPy, HDF5, PyTorch."""
        shape = tuple(array.shape)

        def pieces(rank: int) -> Iterator[NDArray[Any]]:
            if rank == len(shape):
                yield np.asanyarray(array)
            else:
                yield from (np.asarray(array[index]) for index in np.ndindex(shape[:-rank]))

        return LazyArray(shape, np.asarray(array[:1] if shape else array).dtype, pieces)

    @staticmethod
    def of_rows(
        shape: tuple[int, ...], dtype: np.dtype[Any], rows: Callable[[], Iterator[NDArray[Any]]]
    ) -> "LazyArray":
        """Wrap a function that yields the array's rows."""

        def pieces(rank: int) -> Iterator[NDArray[Any]]:
            if rank == len(shape):
                yield np.array(list(rows()), dtype).reshape(shape)
                return
            inner = shape[1 : len(shape) - rank]
            yield from (row[index] for row in rows() for index in np.ndindex(inner))

        return LazyArray(shape, dtype, pieces)

    def load(self) -> NDArray[Any]:
        [whole] = self.pieces(len(self.shape))
        return whole


def newest_of_stack(name: str, array: LazyArray, depth: int) -> LazyArray:
    """Keep the last of each step's `depth` frames, which have an axis or lie side by side."""
    sides = array.shape[1:]
    index: tuple[Any, ...]
    if len(sides) > 3 and sides[-4] == depth and {1, 3} & {sides[-3], sides[-1]}:
        index = np.s_[..., -1, :, :, :]
    else:
        axes = [axis for axis in (-3, -1) if len(sides) >= 3 and sides[axis] in (depth, 3 * depth)]
        require(
            axes,
            f"{name} has frames of shape {array.shape}, with no stack of {depth}. Correct "
            "--stacked.",
        )
        axis = min(axes, key=sides.__getitem__)
        newest = slice(-sides[axis] // depth, None)
        index = np.s_[..., newest] if axis == -1 else np.s_[..., newest, :, :]
    shape = (array.shape[0], *np.broadcast_to(0, sides)[index].shape)
    return LazyArray.of_rows(
        shape, array.dtype, lambda: (step[index] for step in array.pieces(len(sides)))
    )


def read_pictures(
    name: str, array: LazyArray, file: str | None, white: float | None
) -> tuple[Iterator[Picture], PixelRange | None]:
    """Read the frames of [T, H, W], [T, H, W, C], [T, C, H, W], or N such colour episodes."""
    shape = array.shape
    require(
        3 <= len(shape) <= 5 and array.dtype.kind in "biuf",
        f"{name} has frames of shape {shape} and type {array.dtype}. "
        "Give numbers of shape [T, H, W, C].",
    )
    require(math.prod(shape), f"{name} has no frames (its shape is {shape}). Leave it out.")
    rank = min(len(shape) - 1, 3)
    arrange = _layout(name, shape)
    height, width, channels = arrange(np.broadcast_to(0, shape[-rank:])).shape
    check_frame_size(name, width, height)
    top, judged = _white(name, array, rank, white)
    scale = 255 / top

    def pictures() -> Iterator[Picture]:
        count = math.prod(shape[:-rank])
        for number, piece in enumerate(array.pieces(rank)):
            pixels = arrange(piece)
            overshoots = array.dtype != np.uint8 and _check_range(
                name, float(piece.min()), float(piece.max()), top, array.dtype
            )
            if channels == 4:
                require(
                    pixels[..., 3].min() * scale > 254.5 or not pixels[..., 3].any(),
                    f"{name} has 4 channels, which are ambiguous: RGBA that is not opaque, or a "
                    "stack of grey frames. Keep only the three colours, or pass --stacked 4.",
                )
            pixels = pixels[..., :3]
            if pixels.dtype != np.uint8:
                if pixels.dtype.kind == "f" or scale != 1:
                    floats = pixels.astype(np.float32, copy=False)
                    pixels = np.rint(floats if scale == 1 else floats * scale)
                pixels = (pixels.clip(0, 255) if overshoots else pixels).astype(np.uint8)
            yield Picture(pixels, file, progress=number / count)

    return pictures(), judged


def _layout(name: str, shape: tuple[int, ...]) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Return the function that makes a frame [H, W, C]."""
    if len(shape) == 3:
        require(
            shape[-1] not in CHANNELS,
            f"{name} has shape {shape}, which is a single frame. Give an episode: [T, H, W, C].",
        )
        return lambda frame: frame[..., None]
    if shape[-1] in CHANNELS:
        return lambda frame: frame
    if shape[-3] in CHANNELS:
        return lambda frame: frame.transpose(1, 2, 0)
    if shape[-3] == DRQ_STACK:
        return lambda frame: frame[-3:].transpose(1, 2, 0)
    raise VidrepError(
        f"{name} has frames of shape {shape}, in which no axis is of 1, 3 or 4 channels. "
        "Give [T, H, W, C] or [T, C, H, W], or pass --stacked for a stack of frames."
    )


def _white(
    name: str, array: LazyArray, rank: int, white: float | None
) -> tuple[float, PixelRange | None]:
    """Return the value of white. It may take all frames to tell, since the first may be dark."""
    if array.dtype == np.uint8 or array.dtype.kind == "b":
        return 255 if array.dtype == np.uint8 else 1, None
    if white:
        return white, None
    floats, deep = array.dtype.kind == "f", array.dtype.str[1:] == "u2"
    decisive = LEAST_PEAK if floats else 256 if deep else 1
    least, greatest = math.inf, -math.inf
    for piece in array.pieces(rank):
        least, greatest = min(float(piece.min()), least), max(float(piece.max()), greatest)
        if not greatest < decisive:
            break
    bright = greatest >= decisive
    top = (255 if bright else 1) if floats else 65535 if deep and bright else 255
    _check_range(name, least, greatest, top, array.dtype)
    return top, PixelRange("float" if floats else array.dtype.name, top) if greatest else None


def _check_range(
    name: str, least: float, greatest: float, top: float, dtype: np.dtype[Any]
) -> bool:
    """Refuse pixels that lie far outside 0 to `top`, and say whether any lie outside at all."""
    slack = SLACK * top * (dtype.kind == "f")
    if not math.isfinite(least + greatest):
        raise VidrepError(f"{name} has pixels that are NaN or infinite. Fix them.")
    if least < -slack or greatest > top + slack:
        raise VidrepError(
            f"{name} has pixels from {least:g} to {greatest:g}, a range that is ambiguous. Give "
            "uint8, or floats from 0 to 1, or pixels from 0 to the value of --white."
        )
    return least < 0 or greatest > top
