"""Behaviour cloning (Pomerleau, 1988), on the episodes that have actions."""

from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.data.columns import ACTION, Column
from vidrep.data.windows import Window
from vidrep.imitation.lesson import Lesson
from vidrep.nn.action_head import ActionHead
from vidrep.objectives.base import Batch, Objective


class PredictActions(Objective):
    """The loss of a head whose observation ends `lead` steps after the action's frame."""

    def __init__(self, head: ActionHead, lead: int = 0) -> None:
        nn.Module.__init__(self)
        self.head, self.window = head, Window(columns=(ACTION,), chunk=head.chunk, lead=lead)

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": self.head.loss(self.head(encoder(batch.anchor)), batch.columns[ACTION])}


def clone_from(lesson: Lesson, actions: Column, share: float, foreground: bool) -> ClonedPolicy:
    policy = lesson.policy(foreground)
    lesson.train("clone", share, policy.body, PredictActions(policy.head), action=actions)
    return policy


def clone(lesson: Lesson) -> ClonedPolicy:
    return clone_from(lesson, lesson.data.actions, 1, bool(lesson.config.foreground))
