"""Practise in rounds, each with a policy from the practice before it (Torabi et al., 2018).

Random play may never reach what the demonstrations show. An agent that copies them does.
"""

import copy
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
TIMING, PIXELS = "timing.json", "pixels"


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


def in_rounds(
    practice: Practice,
    stages: Stages,
    data: Demonstrations,
    encoder: Encoder,
    asked: ImitateSettings,
    divided: Callable[[Dataset], Demonstrations],
) -> tuple[Stages, Demonstrations]:
    """Go on from the first round. Return all the data, and stages that suit the guessed actions."""
    folder, trial_updates = stages.folder, stages.budget.trial_updates
    assert folder is not None
    brief = replace(stages, folder=None, budget=copy.copy(stages.budget))
    brief.budget.trial_updates *= TRIALS
    encoded: Dataset | None = None

    def seen(data: Demonstrations) -> Demonstrations:
        nonlocal encoded
        frames = np.arange(len(data.dataset.frames))
        encoded = with_vectors(data.dataset, encoder, frames, stages.noise, encoded)
        return replace(data, dataset=encoded)

    def usual(data: Demonstrations) -> Guesser:
        return guesser_of(kind, brief, "round", seen(data), encoder)

    def guessed(data: Demonstrations, guesser: Guesser | None) -> Demonstrations:
        return seen(data).with_guesses((guesser or usual(data))(data.missing))

    def better(data: Demonstrations, when: str, trials: int) -> Guesser | None:
        """Return an inverse model on the pixels, if one beats the usual on a fold."""
        if not (lively and (folds := data.folds(stages.config.seed))):
            return None
        name, updates = f"pixels-{when}", trials * trial_updates
        model = cache(partial(from_pixels, stages, name, folds[0], encoder, updates))
        candidates: dict[str, Candidate] = {
            kind: lambda _, fold: held_out_error(fold, usual(fold)),
            PIXELS: lambda _, fold: held_out_error(fold, model()),
        }
        best = choose(stages, data, f"guessing {when} from", candidates, most_folds=1)
        return at_full_strength(model(), folds[0]) if best == PIXELS else None

    first = seen(data)
    kind = best_kind(stages, "round", first, encoder)
    lively = not data.actions.type.discrete and _is_lively(first.dataset)
    ends, guesser = round_ends(practice), None
    for number, end in list(enumerate(ends))[1:]:
        if number == len(ends) // 2 + 1:
            guesser = better(data, "midway", MIDWAY_TRIALS)
        agent = None
        if practice.taken(folder) < end:
            taught = guessed(data, guesser)
            trial = _timed(brief, timing(taught, asked), asked, encoder)
            agent = Agent(cloned(trial, "round", taught, encoder))
        with stages.budget.paused():
            data = divided(practice.round(folder, number, end, agent, lively))
    guesser = better(data, "finally", FINAL_TRIALS)
    if not (folder / TIMING).exists():  # stored, since checkpoints have its shapes
        write_document(own(folder, TIMING), "agent", timing(guessed(data, guesser), asked))
    found = read_document(folder / TIMING, "agent")
    return _timed(stages, found, asked, encoder), replace(data, guesser=guesser)


def _timed(stages: Stages, found: Settings, asked: ImitateSettings, encoder: Encoder) -> Stages:
    config = replace(stages.config, **{k: getattr(asked, k) or x for k, x in found.items()})
    history = max(config.history, encoder.observation.history)
    return replace(stages, config=config, observation=replace(stages.observation, history=history))
