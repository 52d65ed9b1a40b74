"""Behaviour cloning (Pomerleau, 1988), on the episodes that have actions."""

from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.data.columns import ACTION, Column
from vidrep.data.windows import Window
from vidrep.imitation.lesson import Lesson, Stage
from vidrep.imitation.sight import Sight
from vidrep.imitation.slow_features import given_sight
from vidrep.nn.action_head import ActionHead
from vidrep.objectives.base import Batch, Objective


class PredictActions(Objective):
    """The loss of a head whose observation ends `lead` steps after the action's frame."""

    def __init__(self, head: ActionHead, lead: int = 0) -> None:
        nn.Module.__init__(self)
        self.head, self.window = head, Window(columns=(ACTION,), chunk=head.chunk, lead=lead)

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": self.head.loss(self.head(encoder(batch.anchor)), batch.columns[ACTION])}


class Cloned:
    """A trained policy, and its score on the held-out episodes."""

    def __init__(self, lesson: Lesson, sight: Sight, policy: ClonedPolicy) -> None:
        self.sight, self.policy = sight, policy.eval()
        self.error = lesson.judge(sight, policy.body, self._first_action)

    def _first_action(self, features: Tensor) -> Tensor:
        head = self.policy.head
        return head.decode(head(self.policy.neck(features)))[:, 0]


def clone_from(lesson: Lesson, stage: Stage, sight: Sight, actions: Column) -> Cloned:
    policy = lesson.policy(sight)
    lesson.train(stage, sight, policy.body, PredictActions(policy.head), action=actions)
    return Cloned(lesson, sight, policy)


def clone(lesson: Lesson) -> Cloned:
    return clone_from(lesson, Stage("clone", 1), given_sight(lesson), lesson.data.actions)
