"""An inverse model guesses the missing actions, and the policy clones all (Baker et al., 2022).

The inverse model sees what came after an action, so it needs far fewer examples than a policy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vidrep.data.columns import Column
from vidrep.imitation.clone import Cloned, PredictActions, clone_from
from vidrep.imitation.lesson import Lesson, Stage
from vidrep.imitation.readings import ReadingsModel
from vidrep.imitation.sight import Sight
from vidrep.imitation.slow_features import given_sight
from vidrep.nn.action_head import HIDDEN, ActionHead, ActionLevels

BEFORE, AFTER = 1, 2  # frames around the one that the action is taken from; a force shows late
GUESSING = Stage("inverse", 0.3, enough=2000, passes=20)
DROPOUT = 0.1


class SmoothHead(ActionHead):
    """Regresses continuous actions. A force is a smooth function of motion, as a choice is not."""

    def __init__(self, features: int, actions: ActionLevels) -> None:
        super().__init__(features, actions, chunk=1)
        self.layers = nn.Sequential(
            *(nn.Linear(features, HIDDEN), nn.SiLU(), nn.Dropout(DROPOUT)),
            *(nn.Linear(HIDDEN, HIDDEN), nn.SiLU()),
            nn.Linear(HIDDEN, len(self.levels)),
        )

    def forward(self, features: Tensor) -> Tensor:
        """Return [N, components], where -1 and 1 are each component's lowest and highest level."""
        scaled: Tensor = self.layers(features)
        return scaled.float()

    def loss(self, logits: Tensor, actions: Tensor) -> Tensor:
        low, high = self.levels[:, 0], self.levels[:, -1]
        shares = (actions.reshape(logits.shape) - low) / (high - low).clamp(min=1e-12)
        return mse_loss(logits, 2 * shares.clamp(0, 1) - 1)

    def decode(self, logits: Tensor, chosen: Tensor | None = None) -> Tensor:
        actions = torch.lerp(self.levels[:, 0], self.levels[:, -1], (logits.clamp(-1, 1) + 1) / 2)
        return actions.reshape(-1, 1, *self.actions.shape)


class InverseModel:
    def __init__(self, lesson: Lesson, stage: Stage, sight: Sight) -> None:
        """Train it, and score it on the held-out episodes."""
        self._lesson, self.sight = lesson, sight
        own_history = sight.encoder.observation.history if sight.encoder else 1
        self._body = lesson.body(sight, max(BEFORE + 1, own_history) + AFTER, "inverse")
        features, levels = self._body.features, lesson.levels
        with lesson.seeded("inverse head"):
            smooth = sight.stored and not levels.discrete
            self._head = SmoothHead(features, levels) if smooth else ActionHead(features, levels, 1)
        lesson.train(stage, sight, self._body, PredictActions(self._head, AFTER))
        self.error = lesson.judge(sight, self._body, self._action, AFTER)

    def guess(self, frames: NDArray[np.int64]) -> NDArray[Any]:
        return self._lesson.predict(self.sight, self._body, self._action, frames, AFTER)

    def _action(self, features: Tensor) -> Tensor:
        return self._head.decode(self._head(features))[:, 0]


def all_actions(lesson: Lesson, make_model: Callable[[], InverseModel | ReadingsModel]) -> Column:
    """Return the true actions, and guesses for any that are missing."""
    data = lesson.data
    if not len(data.missing):
        return data.actions
    model = make_model()
    lesson.inverse = model.error
    return data.with_guesses(data.missing, model.guess(data.missing))


def inverse(lesson: Lesson) -> Cloned:
    sight = given_sight(lesson)
    actions = all_actions(lesson, lambda: InverseModel(lesson, GUESSING, sight))
    return clone_from(lesson, Stage("clone", 1), sight, actions)
