"""An inverse model guesses the missing actions, and the policy clones all (Baker et al., 2022).

The inverse model sees what came after an action, so it needs far fewer examples than a policy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.imitation.clone import PredictActions, clone_from
from vidrep.imitation.lesson import Lesson
from vidrep.nn.action_head import ActionHead

BEFORE, AFTER = 1, 2  # frames around the one that the action is taken from; a force shows late
SHARE = 0.3  # of the budget


class InverseModel:
    def __init__(self, lesson: Lesson, stage: str, share: float, foreground: bool) -> None:
        """Train it, and score it on the held-out episodes."""
        self._lesson = lesson
        self._body = lesson.body(max(BEFORE + 1, lesson.own_history) + AFTER, foreground, "inverse")
        with lesson.seeded("inverse head"):
            self._head = ActionHead(self._body.features, lesson.levels, chunk=1)
        lesson.train(stage, share, self._body, PredictActions(self._head, AFTER))
        self.error = lesson.judge(self._predict, self._body.observation, AFTER)

    def guess(self, frames: NDArray[np.int64]) -> NDArray[Any]:
        return self._lesson.predict(self._predict, self._body.observation, AFTER, frames)

    def _predict(self, observation: dict[str, Tensor]) -> Tensor:
        return self._head.decode(self._head(self._body(observation)))[:, 0]


def clone_with_guesses(lesson: Lesson, share: float, foreground: bool) -> ClonedPolicy:
    """Spend `share` of the budget on guessing any actions that are missing, and cloning all."""
    data = lesson.data
    if not len(data.missing):
        return clone_from(lesson, data.actions, share, foreground)
    model = InverseModel(lesson, "inverse", SHARE * share, foreground)
    lesson.inverse = model.error
    actions = data.with_guesses(data.missing, model.guess(data.missing))
    return clone_from(lesson, actions, (1 - SHARE) * share, foreground)


def inverse(lesson: Lesson) -> ClonedPolicy:
    return clone_with_guesses(lesson, 1, bool(lesson.config.foreground))
