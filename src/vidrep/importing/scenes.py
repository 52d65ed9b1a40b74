"""Find the cuts between the scenes of a video."""

from collections import deque

import numpy as np

from vidrep.importing.resizing import Pixels


class SceneCuts:
    """Finds a change of picture that is large, and far larger than the motion before it."""

    LEAST_CHANGE = 20.0  # mean over pixels, of 255
    CONTRAST = 3.0
    MEMORY = 4  # changes; no scene ends before as many have been seen

    def __init__(self) -> None:
        self._previous: Pixels | None = None
        self._changes: deque[float] = deque(maxlen=self.MEMORY)

    def begins_scene(self, frame: Pixels) -> bool:
        previous, self._previous = self._previous, frame.copy()
        if previous is None:
            return False
        change = float(np.abs(frame.astype(np.int16) - previous).mean())
        if len(self._changes) == self.MEMORY and change > max(
            self.LEAST_CHANGE, self.CONTRAST * max(self._changes)
        ):
            self._changes.clear()
            return True
        self._changes.append(change)
        return False
