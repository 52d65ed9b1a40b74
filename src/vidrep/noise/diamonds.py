"""The exogenous noise of the video paper's section 4.1: coloured diamonds on straight paths."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.noise.spec import Diamonds

MAX_SPEED = 3
DARK = 40  # the brightest channel of a background pixel, for Diamonds.background
GRID = 4
COVER_LABELS = tuple(f"diamonds_{row}_{column}" for row in range(GRID) for column in range(GRID))
STREAM = 0xD1A  # keeps the diamonds' random numbers apart from the environment's


class DiamondField:
    """The diamonds of `count` episodes at once. `rows` always picks some of those episodes."""

    def __init__(self, config: Diamonds, shape: tuple[int, ...], count: int, seed: int) -> None:
        self.config = config
        self.height, self.width, self.channels = shape
        require(
            config.size <= max(self.height, self.width),
            f"Diamonds of size {config.size} hide all of a {self.width}x{self.height} frame. "
            "Give a smaller size.",
        )
        reach = self._reach = np.arange(1 - config.size, config.size)
        inside = np.abs(reach)[:, None] + np.abs(reach) < config.size
        self._dy, self._dx = np.nonzero(inside)
        self.places = np.zeros((count, config.count, 2), np.int64)  # y, x
        self.velocities = np.zeros_like(self.places)
        self.colours = np.zeros((count, config.count, self.channels), np.uint8)
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng([STREAM, seed])

    def reset(self, rows: NDArray[np.int64]) -> None:
        shape = (len(rows), self.config.count)
        self.places[rows] = self._rng.integers(0, (self.height, self.width), (*shape, 2))
        self.velocities[rows] = self._rng.integers(-MAX_SPEED, MAX_SPEED + 1, (*shape, 2))
        self.colours[rows] = self._rng.integers(0, 256, (*shape, self.channels))
        if self.config.same_colours:
            self.colours[rows] = np.random.default_rng(STREAM).integers(
                0, 256, self.colours.shape[1:]
            )

    def step(self) -> None:
        if self.config.iid:
            self.reset(np.arange(len(self.places)))
        else:
            self.places = (self.places + self.velocities) % (self.height, self.width)

    def draw(self, frames: NDArray[np.uint8], rows: NDArray[np.int64]) -> None:
        """Paint over `frames`, a contiguous [len(rows), H, W, C], in place."""
        assert frames.flags.c_contiguous
        pixels = self._pixels(rows)
        # One element a pixel makes the scatter several times faster than one a channel.
        pixel = np.dtype((np.void, self.channels))
        own = self.colours[rows].view(pixel)
        if self.config.background:
            # NumPy is slow to reduce a short last axis.
            dark = (reduce(np.maximum, frames.reshape(-1, self.channels).T) <= DARK).take(pixels)
            shown = np.flatnonzero(dark)
            pixels, colours = pixels.take(shown), own.take(shown // len(self._dy))
        else:
            colours = own.repeat(len(self._dy))
        frames.view(pixel).reshape(-1).put(pixels, colours)

    def score(self) -> NDArray[np.float64]:
        """Return a smooth function of the diamonds' places, of mean 0 and variance 1: [count]."""
        waves = np.cos(2 * np.pi * self.places / (self.height, self.width))
        return np.asarray(waves.sum(axis=(1, 2)) / np.sqrt(self.config.count))

    def labels(self, rows: NDArray[np.int64]) -> dict[str, NDArray[np.int64]]:
        """Say of each cell of a coarse grid whether diamonds cover more of it than is usual.

        Diamonds are interchangeable, so a frame does not show which is which. Comparing with the
        expected cover keeps both classes common at any count and size.
        """
        covered = np.zeros((len(rows), self.height, self.width), np.float32)
        covered.reshape(-1)[self._pixels(rows)] = 1
        share = _cell_means(self.height) @ covered @ _cell_means(self.width).T
        one = min(len(self._dy) / (self.height * self.width), 1)
        above = share.reshape(len(rows), GRID**2) > 1 - (1 - one) ** self.config.count
        return dict(zip(COVER_LABELS, above.T.astype(np.int64), strict=True))

    def _pixels(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return flat indices into [len(rows), H, W]: [len(rows), diamonds, pixels of one]."""
        # Wrapping a diamond's few lines, and spreading those, is far cheaper than its pixels.
        y = (self.places[rows, :, :1] + self._reach) % self.height
        x = (self.places[rows, :, 1:] + self._reach) % self.width
        lines = (np.arange(len(rows))[:, None, None] * self.height + y) * self.width
        return np.asarray(lines.take(self._dy, axis=2) + x.take(self._dx, axis=2))


def _cell_means(length: int) -> NDArray[np.float32]:
    member = np.arange(length) * GRID // length == np.arange(GRID)[:, None]
    return np.asarray(member / np.maximum(member.sum(axis=1, keepdims=True), 1), np.float32)
