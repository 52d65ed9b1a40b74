"""Find the pictures and the vectors in a Gymnasium observation."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

SMALLEST_SIDE = 16  # anything smaller is taken for a symbolic grid, not a picture
WIDEST_VECTOR = 256
VECTOR = "state"  # the name of an observation that is one vector


def is_image(space: gymnasium.Space[Any]) -> bool:
    if (
        not isinstance(space, spaces.Box)
        or space.dtype != np.uint8
        or len(space.shape) not in (2, 3)
    ):
        return False
    height, width, channels = channels_last(np.broadcast_to(0, (1, *space.shape))).shape[1:]
    return channels in (1, 3) and min(height, width) >= SMALLEST_SIDE


def channels_last(frames: NDArray[Any]) -> NDArray[Any]:
    """Lay out frames [N, H, W], [N, H, W, C] or [N, C, H, W] as [N, H, W, C]."""
    if frames.ndim == 3:
        return frames[..., None]
    return np.moveaxis(frames, 1, 3) if frames.shape[1] <= 4 < frames.shape[3] else frames


def named_parts(space: gymnasium.Space[Any]) -> tuple[list[str], dict[str, int]]:
    """Return the names of a space's pictures, and the lengths of its vectors by name."""
    parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {VECTOR: space}
    boxes = {name: each for name, each in parts.items() if isinstance(each, spaces.Box)}
    pictures = [n for n, each in boxes.items() if isinstance(space, spaces.Dict) and is_image(each)]
    sizes = {n: int(np.prod(each.shape)) for n, each in boxes.items() if len(each.shape) < 2}
    return pictures, {name: size for name, size in sizes.items() if size <= WIDEST_VECTOR}


def part(observation: Any, name: str) -> Any:
    return observation[name] if isinstance(observation, Mapping) else observation
