"""How an agent practises. What it does must vary in ways that no frame foretells."""

import math
from typing import Any

import numpy as np
import scipy.special
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import NDArray

from vidrep.agents.agent import Agent
from vidrep.data.observations import Arrays

# The correlation of successive random actions. Jerks show what one action does, and lasting ones
# get somewhere.
PERSISTENCE = (0.0, 0.7, 0.9, 0.98)
REPEATS = (0.0, 0.5)  # the same for classes, as the chance of taking the last one again
PAST_LIMITS = 1.1  # so that some actions are at their limits
LEAST_NOISE = 0.03  # of half the range, or the chance of a random class
MOST_CHOICES = 100
# Forceful practice. A joint's rest shows only under a lasting force, so there noise persists too.
MOST_GAIN, FORCEFUL_NOISE, FAR_PAST_LIMITS = 5.0, 0.1, 3.0
STRAYING = 0.1  # the share of the components that act at random
STRETCH = 50  # steps with one persistence, one amount of noise and one gain


class Explorer:
    """Acts at random, or follows `agent` with noise, and if `forceful` exaggerates its numbers."""

    def __init__(
        self, space: Space[Any], rng: np.random.Generator, agent: Agent | None, forceful: bool
    ) -> None:
        self._space, self._rng, self._agent, self._forceful = space, rng, agent, forceful
        self._convert = agent and agent.policy.actions.converter(space)
        space.seed(int(rng.integers(2**31)))

    def begin(self) -> None:
        self._steps, self._last = 0, self._space.sample()
        self._drift = self._rng.normal(size=self._space.shape)
        if self._agent:
            self._agent.reset()

    def act(self, observation: Arrays) -> NDArray[Any]:
        """Return [1, ...] for the observation of one episode."""
        space, rng, planned = self._space, self._rng, None
        smooth = is_continuous(space)
        if self._steps % STRETCH == 0:
            self._persistence = rng.choice(PERSISTENCE if smooth else REPEATS)
            self._noise = (FORCEFUL_NOISE if self._forceful else LEAST_NOISE) ** rng.random()
            if self._forceful:
                self._gain = MOST_GAIN ** rng.random()
                self._straying = rng.random(space.shape) < STRAYING
        self._steps += 1
        if self._agent and self._convert:
            planned = self._convert(self._agent.act_in_batch(observation))[0]
        if smooth:
            assert isinstance(space, Box)
            self._last = self._number(space, planned)
        elif planned is not None:
            self._last = space.sample() if rng.random() < self._noise else planned
        elif rng.random() >= self._persistence:
            self._last = space.sample()
        return np.asarray(self._last, space.dtype)[None]

    def _number(self, space: Box, planned: NDArray[Any] | None) -> NDArray[Any]:
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        centre, reach = (low + high) / 2, (high - low) / 2
        fresh = self._rng.normal(size=space.shape)
        self._drift = self._persistence * self._drift + math.sqrt(1 - self._persistence**2) * fresh
        uniform = reach * scipy.special.erf(self._drift / math.sqrt(2))
        if planned is None:
            action = centre + PAST_LIMITS * uniform
        elif self._forceful:
            action = np.clip(centre + self._gain * (planned - centre), low, high)
            action = action + self._noise * reach * self._drift
            action = np.where(self._straying, centre + FAR_PAST_LIMITS * uniform, action)
        else:
            action = planned + self._noise * reach * fresh
        action = np.clip(action, low, high)
        return np.asarray(action if space.dtype.kind == "f" else np.rint(action))


def is_continuous(space: Space[Any]) -> bool:
    """Whole numbers count too, if there are many."""
    return isinstance(space, Box) and bool(
        space.dtype.kind == "f" or (1.0 * space.high - space.low).max() > MOST_CHOICES
    )
