"""Practise in rounds, each with a policy from the practice before it (Torabi et al., 2018).

Random play may never reach what the demonstrations show. An agent that copies them does.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from vidrep.agents.agent import Agent
from vidrep.collecting.practice import Practice
from vidrep.core.contents import own
from vidrep.core.files import read_document, write_document
from vidrep.core.settings import Settings
from vidrep.data.columns import INPUT
from vidrep.data.dataset import Dataset
from vidrep.imitation.choices import Candidate, choose
from vidrep.imitation.clone import cloned, held_out_error
from vidrep.imitation.demonstrations import Demonstrations, Guesser
from vidrep.imitation.encoders import PIXELS
from vidrep.imitation.from_pixels import at_full_strength, from_pixels
from vidrep.imitation.inverse import best_kind, guesser_of
from vidrep.imitation.settings import ImitateSettings
from vidrep.imitation.stages import Stages
from vidrep.imitation.timing import timing
from vidrep.imitation.vectors import with_vectors
from vidrep.nn.encoder import Encoder
from vidrep.nn.sliding import VECTORS

RANDOM_SHARE, MOST_RANDOM = 0.4, 10_000  # of the steps, which the first round takes
ROUND_STEPS, FEWEST_ROUNDS, MOST_ROUNDS = 5000, 3, 10  # after it
TRIALS = 5  # a round's models train as long as this many of cross-validation's
MIDWAY_TRIALS, FINAL_TRIALS = 4, 12  # and those on the pixels
TIMING = "timing.json"


def round_ends(practice: Practice) -> list[int]:
    steps = practice.asked.steps
    first = min(RANDOM_SHARE * steps, max(MOST_RANDOM, steps / (MOST_ROUNDS + 1)))
    rounds = np.clip(math.ceil((steps - first) / ROUND_STEPS), FEWEST_ROUNDS, MOST_ROUNDS)
    return [round(end) for end in np.linspace(first, steps, rounds + 1).tolist()]


def _is_lively(dataset: Dataset) -> bool:
    """Whether the vectors change more in the demonstrations than in random practice.

    Guesses of such actions lie near the mean. An agent that copies them moves too little, and so
    its practice would never show what stronger actions do.
    """
    changes = np.square(np.diff(dataset.column(INPUT + VECTORS).values, axis=0)).sum(axis=1)
    steps = np.delete(np.arange(len(changes)), dataset.starts[1:-1] - 1)
    practised = steps >= dataset.practice_start
    return bool(changes[steps[practised]].mean() < changes[steps[~practised]].mean())


class _Guessing:
    """Guesses the demonstrations' actions, from practice that grows. No frame is encoded twice."""

    def __init__(self, stages: Stages, data: Demonstrations, encoder: Encoder) -> None:
        self._stages, self._encoder = stages, encoder
        self._encoded: Dataset | None = None
        self.brief = stages.on_trial(TRIALS * stages.budget.trial_updates)
        first = self._seen(data)
        self._kind = best_kind(stages, "round", first, encoder)
        self.lively = not data.actions.type.discrete and _is_lively(first.dataset)
        self.on_pixels: Guesser | None = None
        """Stands in for a new guesser of the usual kind."""

    def __call__(self, data: Demonstrations) -> Demonstrations:
        """Return the data with vectors and guesses."""
        guesser = self.on_pixels or self._usual(data)
        return self._seen(data).with_guesses(guesser(data.missing))

    def try_pixels(self, data: Demonstrations, when: str, trials: int) -> None:
        """Go on with an inverse model on the pixels, if one beats the usual on a fold."""
        stages, self.on_pixels = self._stages, None
        if not (self.lively and (folds := data.folds(stages.config.seed))):
            return
        name, updates = f"{PIXELS}-{when}", trials * stages.budget.trial_updates
        model = cache(partial(from_pixels, stages, name, folds[0], self._encoder, updates))
        candidates: dict[str, Candidate] = {
            self._kind: lambda _, fold: held_out_error(fold, self._usual(fold)),
            PIXELS: lambda _, fold: held_out_error(fold, model()),
        }
        if choose(stages, data, f"guessing {when} from", candidates, most_folds=1) == PIXELS:
            self.on_pixels = at_full_strength(model(), folds[0])

    def _seen(self, data: Demonstrations) -> Demonstrations:
        frames, noise = np.arange(len(data.dataset.frames)), self._stages.noise
        self._encoded = with_vectors(data.dataset, self._encoder, frames, noise, self._encoded)
        return replace(data, dataset=self._encoded)

    def _usual(self, data: Demonstrations) -> Guesser:
        return guesser_of(self._kind, self.brief, "round", self._seen(data), self._encoder)


def in_rounds(
    practice: Practice,
    stages: Stages,
    data: Demonstrations,
    encoder: Encoder,
    asked: ImitateSettings,
    divided: Callable[[Dataset], Demonstrations],
) -> tuple[Stages, Demonstrations]:
    """Go on from the first round. Return all the data, and stages that suit the guessed actions."""
    folder, ends = stages.folder, round_ends(practice)
    assert folder is not None
    guessing = _Guessing(stages, data, encoder)
    for number, end in list(enumerate(ends))[1:]:
        if number == len(ends) // 2 + 1:
            guessing.try_pixels(data, "midway", MIDWAY_TRIALS)
        agent = None
        if practice.taken(folder) < end:
            taught = guessing(data)
            trial = _timed(guessing.brief, timing(taught, asked), asked, encoder)
            agent = Agent(cloned(trial, "round", taught, encoder))
        with stages.budget.paused():
            data = divided(practice.round(folder, number, end, agent, guessing.lively))
    guessing.try_pixels(data, "finally", FINAL_TRIALS)
    if not (folder / TIMING).exists():  # stored, since checkpoints have its shapes
        write_document(own(folder, TIMING), "agent", timing(guessing(data), asked))
    found = read_document(folder / TIMING, "agent")
    return _timed(stages, found, asked, encoder), replace(data, guesser=guessing.on_pixels)


def _timed(stages: Stages, found: Settings, asked: ImitateSettings, encoder: Encoder) -> Stages:
    config = replace(stages.config, **{k: getattr(asked, k) or x for k, x in found.items()})
    history = max(config.history, encoder.observation.history)
    return replace(stages, config=config, observation=replace(stages.observation, history=history))
