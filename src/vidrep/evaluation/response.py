"""A map of the pixels that an encoder or a policy responds to."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.data.observations import Arrays

PATCHES = 12  # along the longer side


def response_map(
    encode: Callable[[Arrays], NDArray[Any]],
    observation: Arrays,
    background: NDArray[np.uint8],
    patches: int = PATCHES,
) -> NDArray[np.float64]:
    """Paint patches of the first camera over, and return how far the vector moves: [H, W].

    `observation` is a batch of one. Unlike a gradient, this also sees through a quantised
    bottleneck. Patches overlap by half.
    """
    height, width, _ = background.shape
    side = max(2, math.ceil(max(height, width) / patches))
    original = encode(observation)
    total, covered = np.zeros((2, height, width))
    for y in range(0, height, side // 2):
        row = [np.s_[y : y + side, x : x + side] for x in range(0, width, side // 2)]
        painted = {name: each.repeat(len(row), axis=0) for name, each in observation.items()}
        for copy, patch in zip(next(iter(painted.values())), row, strict=True):
            copy[..., *patch, :] = background[patch]
        moves = np.linalg.norm(encode(painted) - original, axis=1)
        for move, patch in zip(moves, row, strict=True):
            total[patch] += move
            covered[patch] += 1
    return np.asarray(total / covered)


def lit(frames: NDArray[np.uint8], maps: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Show maps [N, H, W] as an orange glow on dimmed frames [N, H, W, C], all on one scale."""
    heat = (maps / max(np.quantile(maps, 0.995), 1e-12)).clip(0, 1)[..., None] ** 2
    grey = frames.mean(axis=3, keepdims=True) / 2
    return np.asarray(grey * (1 - heat) + heat * (255, 140, 0)).astype(np.uint8)
