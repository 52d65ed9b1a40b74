"""Read an array of frames in any usual layout and range, and refuse one that is ambiguous."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.importing.recording import Picture, PixelRange, check_frame_size

CHANNELS = (1, 3, 4)
DRQ_STACK = 9  # three RGB frames, the newest last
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

    def load(self) -> NDArray[Any]:
        [whole] = self.pieces(len(self.shape))
        return whole


def split(blocks: Iterable[NDArray[Any]], rank: int) -> Iterator[NDArray[Any]]:
    """Yield `LazyArray.pieces` of an array that is read several rows at a time."""
    whole = []
    for block in blocks:
        if rank == block.ndim:
            whole.append(block)
        else:
            yield from (block[index] for index in np.ndindex(block.shape[: block.ndim - rank]))
    if whole:
        yield np.concatenate(whole)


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
    scale, judged = _scale(name, array, rank, white)

    def pictures() -> Iterator[Picture]:
        count = math.prod(shape[:-rank])
        for number, piece in enumerate(array.pieces(rank)):
            pixels = arrange(piece)
            if channels == 4:
                require(
                    pixels[..., 3].min() * scale > 254.5 or not pixels[..., 3].any(),
                    f"{name} has 4 channels, which are ambiguous: RGBA that is not opaque, or a "
                    "stack of grey frames. Keep only the three colours, or only the newest frame.",
                )
            pixels = pixels[..., :3]
            if pixels.dtype != np.uint8:
                pixels = np.rint(pixels.astype(np.float32) * scale).clip(0, 255).astype(np.uint8)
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
        "Give [T, H, W, C] or [T, C, H, W]."
    )


def _scale(
    name: str, array: LazyArray, rank: int, white: float | None
) -> tuple[float, PixelRange | None]:
    """Return the factor to 0..255. It takes all frames to tell, since the first may be dark."""
    if array.dtype == np.uint8 or array.dtype.kind == "b":
        return 1.0 if array.dtype == np.uint8 else 255.0, None
    least, greatest = math.inf, -math.inf
    for piece in array.pieces(rank):
        low, high = float(piece.min()), float(piece.max())
        require(math.isfinite(low + high), f"{name} has pixels that are NaN or infinite. Fix them.")
        least, greatest = min(least, low), max(greatest, high)
    floats = array.dtype.kind == "f"
    usual = [1, 255] if floats else [255, 65535] if array.dtype.str[1:] == "u2" else [255]
    for top in [white] if white else usual:
        slack, faint = SLACK * top * floats, floats and top == 255 and greatest < LEAST_PEAK
        if least >= -slack and greatest <= top + slack and (white or not faint):
            judged = PixelRange("float" if floats else array.dtype.name, int(top))
            return 255 / top, None if white or not greatest else judged
    raise VidrepError(
        f"{name} has pixels from {least:g} to {greatest:g}, a range that is ambiguous. Give uint8, "
        "or floats from 0 to 1, or pixels from 0 to the value of --white."
    )
