"""vidrep's own method: `inverse`, seeing in whichever way predicts held-out actions best.

A few labelled episodes show a few backgrounds and a few poses, and a network fitted to them fails
on the others. The unlabelled ones show which colours belong to the task, so that the rest can be
dimmed, and which features follow its motion. Either can be wrong, as when the agent changes colour
or a small object decides the action, so each must win a trial.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import TypeVar

from vidrep.core.progress import say
from vidrep.data.columns import SOURCE
from vidrep.data.dataset import Dataset
from vidrep.imitation.clone import Cloned, clone_from
from vidrep.imitation.inverse import GUESSING, InverseModel, all_actions
from vidrep.imitation.lesson import Lesson, Stage
from vidrep.imitation.readings import ReadingsModel
from vidrep.imitation.sight import Sight
from vidrep.imitation.slow_features import slow_sights
from vidrep.nn.foreground import Dimming

LEAST_DIMMED = 0.05  # of the pixels; below this there is nothing to gain
LOSSLESS = (".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".npy", ".npz")
TRIAL = Stage("", 0.04, enough=600)
CLONING = Stage("clone", 1, enough=6000, passes=15)
SLOW_SHARE = 0.6  # the most that slow features take of a stage, if a network is to follow them
MARGIN = 0.9  # at a like error, policies on slow features play better than a network's
EXACT = 0.01  # of the error of guessing; the readings then leave nothing to train a rival for
CLEAR_GAIN = 0.5  # of the error without dimming
Model = TypeVar("Model", InverseModel, Cloned)


class Focus:
    """Chooses whether to dim, and then the best sight for each model that it is asked for."""

    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._slow = lesson, cache(partial(slow_sights, lesson))
        # Slow features are for reading forces. Choices seldom show as accelerations.
        unsuited = lesson.levels.discrete and lesson.config.slow is None
        self._wants_slow = False if unsuited else lesson.config.slow

    def inverse_model(self, stage: Stage) -> InverseModel | ReadingsModel:
        lesson = self._lesson
        if lesson.levels.discrete or not lesson.observation.inputs:
            return self.best(stage, partial(InverseModel, lesson))
        readings = ReadingsModel(lesson)
        if _error(readings) < EXACT * readings.error["guessing_error"]:
            return readings
        seeing = self.best(stage, partial(InverseModel, lesson))
        return readings if _error(readings) < _error(seeing) else seeing

    def best(self, stage: Stage, train: Callable[[Stage, Sight], Model]) -> Model:
        """Train on slow features, then a network with the rest of the stage's share."""
        if self._lesson.pretrained is not None:
            return train(Stage(stage.name, stage.share), self._pretrained)
        slow, network = self._wants_slow, Sight(self._dimming)
        if slow is False:
            return train(stage, network)
        trial = TRIAL._replace(name=f"{stage.name}-trial")
        sight = min(self._slow(self._dimming), key=lambda each: _error(train(trial, each)))
        first = train(stage if slow else stage._replace(share=SLOW_SHARE * stage.share), sight)
        if slow or not _error(first):
            return first
        second = train(stage, network)
        return second if _error(second) < MARGIN * _error(first) else first

    @cached_property
    def _pretrained(self) -> Sight:
        return self._lesson.pretrained_sight()

    @cached_property
    def _dimming(self) -> Dimming:
        lesson, wanted = self._lesson, self._lesson.config.foreground
        colours = (lesson.dimmer(name, "foreground") for name in lesson.observation.cameras)
        little = max(each.left_out for each in colours) < LEAST_DIMMED
        if wanted is False or (wanted is None and little):
            return "plain"
        if wanted is None and _has_smeared_colours(lesson.data.dataset):
            say("Nothing is dimmed, since compression has changed these frames' colours.")
            return "plain"
        slow = self._wants_slow is not False

        @cache
        def tried(dimming: Dimming) -> float:
            sight = self._slow(dimming)[-1] if slow else Sight(dimming)
            return _error(InverseModel(lesson, TRIAL._replace(name=dimming), sight))

        choices: list[Dimming] = ["foreground"] if wanted else ["foreground", "plain"]
        # The mask is dearer, most of all for a network, and where colours do it is no better.
        if slow and not wanted and tried("foreground") > CLEAR_GAIN * tried("plain"):
            choices.append("mask")
        return min(choices, key=tried) if len(choices) > 1 else choices[0]


def focused(lesson: Lesson) -> Cloned:
    focus = Focus(lesson)
    actions = all_actions(lesson, lambda: focus.inverse_model(GUESSING))
    return focus.best(CLONING, lambda stage, sight: clone_from(lesson, stage, sight, actions))


def best_inverse_model(lesson: Lesson) -> InverseModel | ReadingsModel:
    """Spend the whole budget on the model that `focused` would guess with."""
    return Focus(lesson).inverse_model(GUESSING._replace(share=1))


def _error(model: InverseModel | ReadingsModel | Cloned) -> float:
    return model.error["action_error"]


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
