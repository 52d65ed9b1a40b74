"""Share one budget, of updates or of time, among stages that follow one another."""

import math
import time
from dataclasses import replace

from vidrep.training.loop import Schedule, TrainingState

STORED_UPDATES = 20  # on stored vectors, which together cost about as much as one on frames


class Budget:
    """What a stage leaves goes to later ones.

    Time also runs while frames are encoded and actions guessed. So that a large dataset cannot
    leave the policy untrained, that takes at most half of what updates have left.
    """

    def __init__(self, steps: int | None, minutes: float | None) -> None:
        self._length, self._timed = 60 * minutes if minutes else steps or 0, bool(minutes)
        self._began = time.monotonic()
        self._steps = self._resumed = self._updating = 0.0

    @property
    def steps(self) -> int:
        return round(self._steps)

    @property
    def resumed_from(self) -> int:
        return round(self._resumed)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def schedule(self, like: Schedule, share: float, stored: bool, most: int | None) -> Schedule:
        """Give a stage `share` of what is left, but no more than `most` updates."""
        if self._timed:
            left = max(self._length - self.seconds, (self._length - self._updating) / 2)
            seconds = max(1, math.ceil(share * left))
            return replace(like, length=seconds, timed=True, most_updates=most)
        updates = round(share * (self._length - self._steps) * (STORED_UPDATES if stored else 1))
        return replace(like, length=max(1, min(updates, most or updates)))

    def spend(self, before: TrainingState, after: TrainingState, stored: bool) -> None:
        """Count a stage, of which a stopped command had done `before`."""
        worth = 1 / STORED_UPDATES if stored else 1
        self._steps += worth * after.steps
        self._resumed += worth * before.steps
        self._updating += after.seconds
        self._began -= before.seconds
