"""An inverse model guesses the missing actions (Baker et al., 2022).

It sees what came after an action, so it needs far fewer examples than a policy.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from vidrep.agents.cloned_policy import Head
from vidrep.imitation.choices import choose
from vidrep.imitation.clone import PredictActions, held_out_error, new_policy, planned
from vidrep.imitation.demonstrations import Demonstrations, Guesser, Rows
from vidrep.imitation.readings import ReadingsModel
from vidrep.imitation.shifts import ShiftsModel
from vidrep.imitation.stages import Stages
from vidrep.imitation.vectors import has_vectors
from vidrep.nn.encoder import Encoder
from vidrep.runs.results import ActionError

BEFORE, AFTER = 1, 2  # frames around the one that the action is taken from; a force shows late
READINGS, SHIFTS = "a linear map of the inputs", "the picture's shifts"
# Practice moves fast, so the usual jitter would drown the little that a force adds to a step.
PRACTISED_JITTER = 0.02
# The networks gain from longer training and from tuning, and a linear map does not.
SHIFTS_MARGIN = 0.25


def _lead(data: Demonstrations) -> int:
    return 1 if data.actions.type.discrete else AFTER


def inverse_history(data: Demonstrations) -> int:
    return BEFORE + 1 + _lead(data)


class InverseModel:
    def __init__(
        self,
        stages: Stages,
        name: str,
        data: Demonstrations,
        encoder: Encoder,
        width: int | None = None,
        head: Head | None = None,
    ) -> None:
        discrete, self.actions, self.lead = data.actions.type.discrete, data.actions, _lead(data)
        # One vector alone would not show a change, unless the encoder learns to.
        history = max(inverse_history(data), encoder.observation.history + encoder.frozen)
        self.policy = new_policy(
            stages,
            data,
            encoder,
            self.lead,
            observation=replace(stages.observation, history=history),
            chunk=1,
            width=width,
            head=head or ("regression" if has_vectors(data.dataset) and not discrete else "levels"),
        )
        if data.dataset.practice_start < len(data.dataset.frames):
            self.policy.body.set_jitter(PRACTISED_JITTER)
        stages.train(name, data, self.policy.body, PredictActions(self.policy, self.lead))
        self._predict = planned(stages, data, self.policy.eval(), lead=self.lead)

    def __call__(self, frames: Rows) -> NDArray[Any]:
        return self._predict(frames)


def widths(encoder: Encoder) -> dict[str, int | None]:
    """Name the parts of the vectors that a head might read."""
    return {"vectors": None, **encoder.network.leading_parts()}


def guesser_of(
    kind: str, stages: Stages, name: str, data: Demonstrations, encoder: Encoder
) -> Guesser:
    if kind == READINGS:
        return ReadingsModel(data, stages.observation.inputs)
    if kind == SHIFTS:
        return ShiftsModel(stages, data)
    return InverseModel(stages, name, data, encoder, widths(encoder)[kind])


def best_kind(stages: Stages, name: str, data: Demonstrations, encoder: Encoder) -> str:
    """Choose between inverse models on the vectors, and linear maps of the inputs or the shifts."""

    def error(kind: str, trial: Stages, fold: Demonstrations) -> ActionError:
        return held_out_error(fold, guesser_of(kind, trial, name, fold, encoder))

    linear = bool(stages.observation.inputs) and not data.actions.type.discrete
    kinds = [*[READINGS] * linear, *reversed(widths(encoder)), SHIFTS]  # of equals, the first wins
    candidates = {kind: partial(error, kind) for kind in kinds}
    # A network may be flawless by reading where things are, which fails on episodes of other goals.
    margins = {SHIFTS: SHIFTS_MARGIN}
    return choose(stages, data, "guessing from", candidates, margins, if_flawless=SHIFTS)


def best_guesser(stages: Stages, name: str, data: Demonstrations, encoder: Encoder) -> Guesser:
    if data.guesser:
        return data.guesser
    return guesser_of(best_kind(stages, name, data, encoder), stages, name, data, encoder)
