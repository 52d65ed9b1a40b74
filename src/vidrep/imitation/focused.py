"""vidrep's own method: `inverse`, on frames in which what the recordings do not share is dimmed.

A few labelled episodes show a few backgrounds, and a model fitted to them fails on the others. The
unlabelled ones show which colours belong to the task. That can be wrong, as when the agent changes
colour, so two short trials on held-out actions decide whether to dim.
"""

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.core.progress import say
from vidrep.data.columns import SOURCE
from vidrep.data.dataset import Dataset
from vidrep.imitation.inverse import InverseModel, clone_with_guesses
from vidrep.imitation.lesson import Lesson

LEAST_DIMMED = 0.05  # of the pixels; below this there is nothing to gain
LOSSLESS = (".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".npy", ".npz")
TRIAL_SHARE = 0.05  # of the budget, for each trial


def _has_smeared_colours(dataset: Dataset) -> bool:
    """Lossy formats keep colour at half the resolution, unless the import shrank frames as much.

    A small object's true colour then occurs in no recording, and would be dimmed when the agent
    plays on frames that were never compressed. Held-out recordings cannot show that.
    """
    files = (dataset.types[SOURCE].names or ()) if SOURCE in dataset.types else ()
    return any(not name.lower().endswith(LOSSLESS) for name in files) and any(
        geometry.cropped(*source[:2]).height < 2 * geometry.shape[0]
        for geometry in dataset.cameras.values()
        for source in geometry.sources
    )


def choose_foreground(lesson: Lesson) -> tuple[bool, float]:
    """Return whether to dim, and the share of the budget that is left."""
    if lesson.config.foreground is not None or lesson.dimmed_share() < LEAST_DIMMED:
        return bool(lesson.config.foreground), 1
    if _has_smeared_colours(lesson.data.dataset):
        say("Nothing is dimmed, since compression has changed these frames' colours.")
        return False, 1
    plain, dimmed = (
        InverseModel(lesson, stage, TRIAL_SHARE, stage == "foreground").error["action_error"]
        for stage in ("plain", "foreground")
    )
    return dimmed <= plain, 1 - 2 * TRIAL_SHARE


def focused(lesson: Lesson) -> ClonedPolicy:
    foreground, left = choose_foreground(lesson)
    return clone_with_guesses(lesson, left, foreground)
