"""The latest steps of a batch of episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.data.observations import Arrays

Where = NDArray[np.int64] | list[int] | slice
ALL = slice(None)


class History:
    """Arrays [count, depth, ...], oldest first. Before an episode's start they repeat its first
    step, or are zero."""

    def __init__(self, count: int, depth: int, zeros: bool = False) -> None:
        self._depth, self._zeros = depth, zeros
        self._held: Arrays = {}
        self.ages = np.zeros(count, np.int64)
        """How many steps each episode has been given."""

    def clear(self, rows: Where = ALL) -> None:
        self.ages[rows] = 0

    def peek(self, step: Arrays, rows: Where = ALL) -> Arrays:
        """Return what `rows` would hold after `step`."""
        if self._depth == 1:
            return {name: values[:, None] for name, values in step.items()}
        new, found = self.ages[rows] == 0, {}
        for name, values in step.items():
            found[name] = np.repeat(values[:, None], self._depth, axis=1)
            if self._zeros:
                found[name][new, :-1] = 0
            if not new.all():
                held = self._held[name][rows]
                if (held.shape[2:], held.dtype) != (values.shape[1:], values.dtype):
                    raise VidrepError(
                        f"{name} changed from {held.dtype} {held.shape[2:]} to {values.dtype} "
                        f"{values.shape[1:]} within an episode. Call reset() first."
                    )
                found[name][~new, :-1] = held[~new, 1:]
        return found

    def keep(self, peeked: Arrays) -> Arrays:
        self._held = peeked
        self.ages += 1
        return peeked

    def push(self, step: Arrays) -> Arrays:
        return self.keep(self.peek(step))


class StackedVectors:
    """Encodes each step once, with its history, and gives the latest vectors side by side."""

    def __init__(
        self,
        encode: Callable[[Arrays], NDArray[Any]],
        count: int,
        history: int,
        stack: int,
        zeros: bool = False,
    ) -> None:
        require(stack >= 1, f"frame_stack is {stack}. Give a number of at least 1.")
        self._encode, self._has_history = encode, history > 1
        self._steps, self._vectors = History(count, history), History(count, stack, zeros)

    def clear(self, rows: Where = ALL) -> None:
        self._steps.clear(rows)
        self._vectors.clear(rows)

    def peek(self, step: Arrays, rows: Where) -> NDArray[Any]:
        """Return the result for episodes that have ended, without keeping `step`."""
        vectors = self._encode(self._steps.peek(step, rows) if self._has_history else step)
        return self._vectors.peek({"": vectors}, rows)[""].reshape(len(vectors), -1)

    def push(self, step: Arrays) -> NDArray[Any]:
        vectors = self._encode(self._steps.push(step) if self._has_history else step)
        return self._vectors.push({"": vectors})[""].reshape(len(vectors), -1).copy()
