"""Frame stacking, done on vectors so that each frame is encoded once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require


class Stack:
    """The last `depth` vectors of `count` episodes: oldest first, zeros before the start."""

    def __init__(self, count: int, size: int, depth: int, dtype: Any = np.float32) -> None:
        require(depth >= 1, f"frame_stack is {depth}. Give a number of at least 1.")
        self._size = size
        self._stacked: NDArray[Any] = np.zeros((count, depth * size), dtype)

    def clear(self, rows: Any = slice(None)) -> None:
        self._stacked[rows] = 0

    def peek(self, vectors: NDArray[Any], rows: Any = slice(None)) -> NDArray[Any]:
        """Return what `rows` would hold after `vectors`."""
        return np.concatenate([self._stacked[rows, self._size :], vectors], axis=1)

    def push(self, vectors: NDArray[Any]) -> NDArray[Any]:
        self._stacked = self.peek(vectors)
        return self._stacked.copy()
