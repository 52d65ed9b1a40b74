"""vidrep's own method: `inverse`, on frames in which what the recordings do not share is dimmed.

A few labelled episodes show a few backgrounds, and a model fitted to them fails on the others. The
unlabelled ones show which colours belong to the task. That can be wrong, as when the agent changes
colour, so two short trials on held-out actions decide whether to dim.
"""

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.imitation.clone import clone_from
from vidrep.imitation.inverse import SHARE, InverseModel, clone_guesses
from vidrep.imitation.lesson import Lesson

LEAST_DIMMED = 0.05  # of the pixels; below this there is nothing to gain
TRIAL_SHARE = 0.05  # of the budget, for each trial


def choose_foreground(lesson: Lesson) -> tuple[bool, float]:
    """Return whether to dim, and the share of the budget that is left."""
    if lesson.config.foreground is not None or lesson.dimmed_share() < LEAST_DIMMED:
        return bool(lesson.config.foreground), 1
    plain, dimmed = (
        InverseModel(lesson, stage, TRIAL_SHARE, stage == "foreground").error["action_error"]
        for stage in ("plain", "foreground")
    )
    return dimmed <= plain, 1 - 2 * TRIAL_SHARE


def focused(lesson: Lesson) -> ClonedPolicy:
    foreground, left = choose_foreground(lesson)
    if not len(lesson.data.missing):
        return clone_from(lesson, lesson.data.actions, left, foreground)
    model = InverseModel(lesson, "inverse", SHARE * left, foreground)
    return clone_guesses(lesson, model, (1 - SHARE) * left)
