"""Find the cuts between the scenes of a video."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from vidrep.importing.frames.resizing import Pixels


class SceneCuts:
    """Finds a change of picture that is large, and far larger than the changes before it.

    Fast motion changes the pixels nearly as much as a cut does, but not the mix of colours. So a
    jump in either measure counts.
    """

    LEAST_CHANGE = 20.0  # mean over pixels, of 255
    LEAST_COLOUR_CHANGE = 0.2  # the share of values that move to another of 16 levels
    CONTRAST = 3.0
    MEMORY = 4  # changes; no scene ends before as many have been seen

    def __init__(self) -> None:
        self._previous: tuple[Pixels, NDArray[np.float64]] | None = None
        self._changes: deque[tuple[float, float]] = deque(maxlen=self.MEMORY)

    def begins_scene(self, frame: Pixels) -> bool:
        channels = frame.shape[2]
        levels = (frame >> 4) + 16 * np.arange(channels)
        colours = np.bincount(levels.ravel(), minlength=16 * channels) / frame.size
        previous, self._previous = self._previous, (frame.copy(), colours)
        if previous is None:
            return False
        change = float(np.abs(frame.astype(np.int16) - previous[0]).mean())
        mixed = float(np.abs(colours - previous[1]).sum() / 2)
        if len(self._changes) == self.MEMORY and change > self.LEAST_CHANGE:
            usual, usually_mixed = self.CONTRAST * np.max(self._changes, axis=0)
            if change > usual or mixed > max(usually_mixed, self.LEAST_COLOUR_CHANGE):
                self._changes.clear()
                return True
        self._changes.append((change, mixed))
        return False
