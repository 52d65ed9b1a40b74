"""Share one budget, of updates or of time, among stages that follow one another."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

STORED_UPDATES = 20  # on stored vectors, which together count as one on frames
TRIAL_UPDATES = 600  # in cross-validation; fewer where the budget is small


class Stage(NamedTuple):
    share: float
    """Its weight beside the other stages."""
    stored: bool = False
    """Whether it trains on stored vectors."""
    guesses: bool = False
    """Whether it is needed only where actions are missing."""


class Budget:
    """Time also runs while frames are encoded and actions guessed.

    So that a large dataset cannot leave the policy untrained, that takes at most half of it.
    """

    def __init__(
        self, stages: Mapping[str, Stage], steps: int | None, minutes: float | None
    ) -> None:
        self.stages, self._steps, self._seconds = dict(stages), steps, 60 * (minutes or 0)
        self.trial_updates = min(TRIAL_UPDATES, math.ceil(steps / 8 if steps else self._seconds))
        self._began = time.monotonic()
        self.spent = self.resumed_from = 0.0
        """In steps: in all, and by a command that was stopped."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self.seconds
        yield
        self._began = time.monotonic() - before

    def merge(self, first: str, name: str) -> None:
        """Give one stage on frames all that was meant for those from `first` on."""
        later = list(self.stages)[list(self.stages).index(first) :]
        self.stages[name] = Stage(sum(self.stages.pop(each).share for each in later))

    def updates(self, name: str) -> int | None:
        """Return the length of a stage, if the budget is in steps."""
        steps = self._steps and self._steps * self.share(name) / self._worth(name)
        return max(1, round(steps)) if steps else None

    def time_for(self, name: str) -> float:
        """Return the seconds of a stage that begins now, if the budget is in time."""
        of_rest = self.share(name, list(self.stages).index(name)) * (self._seconds - self.seconds)
        return max(of_rest, self.share(name) * self._seconds / 2)

    def spend(self, name: str, updates: int, earlier: int, earlier_seconds: float = 0) -> None:
        """Count a stage, of which a stopped command had done a part."""
        self.spent += self._worth(name) * updates
        self.resumed_from += self._worth(name) * earlier
        self._began -= earlier_seconds

    def share(self, name: str, first: int = 0) -> float:
        """Return a stage's share of those from number `first` on."""
        return self.stages[name].share / sum(x.share for x in list(self.stages.values())[first:])

    def _worth(self, name: str) -> float:
        return 1 / STORED_UPDATES if self.stages[name].stored else 1
