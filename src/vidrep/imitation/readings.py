"""An inverse model that is linear in the inputs, such as joint readings, around a step.

Under position control the next readings give the command away almost exactly, and a few labelled
episodes are enough to find how.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression

from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.imitation.action_error import action_error
from vidrep.imitation.lesson import MOST_SCORED, Lesson

BEFORE, AFTER = 3, 2
MOST_FITTED = 50_000


class ReadingsModel:
    def __init__(self, lesson: Lesson) -> None:
        data, values = lesson.data, lesson.data.actions.values
        spec = ObservationSpec({}, lesson.observation.inputs, BEFORE + 1 + AFTER)
        self._source, self._shape = Observations(data.dataset, spec, AFTER), values.shape[1:]
        fitted = data.learnt[:: -(-len(data.learnt) // MOST_FITTED)]
        self._map = LinearRegression()
        self._map.fit(self._read(fitted), values[fitted].reshape(len(fitted), -1))
        scored = data.scored[:: -(-len(data.scored) // MOST_SCORED)]
        self.error = action_error(self.guess(scored), values[scored], values[data.learnt])

    def guess(self, frames: NDArray[np.int64]) -> NDArray[Any]:
        parts = np.array_split(frames, -(-len(frames) // MOST_FITTED))
        guesses = np.concatenate([self._map.predict(self._read(part)) for part in parts])
        return guesses.astype(np.float32).reshape(-1, *self._shape)

    def _read(self, frames: NDArray[np.int64]) -> NDArray[np.float64]:
        read = [each.reshape(len(frames), -1) for each in self._source[frames].values()]
        return np.concatenate(read, axis=1, dtype=np.float64)
