"""Practise in rounds, each with a policy from the practice before it (Torabi et al., 2018).

Random play may never reach what the demonstrations show. An agent that copies them does.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vidrep.agents.agent import Agent
from vidrep.collecting.practice import Practice
from vidrep.core.contents import own
from vidrep.core.files import read_document, write_document
from vidrep.core.settings import Settings
from vidrep.data.columns import INPUT
from vidrep.data.dataset import Dataset
from vidrep.imitation.clone import cloned
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.inverse import best_guesser
from vidrep.imitation.settings import ImitateSettings
from vidrep.imitation.stages import Stages
from vidrep.imitation.timing import timing
from vidrep.imitation.vectors import with_vectors
from vidrep.nn.encoder import Encoder
from vidrep.nn.sliding import VECTORS

RANDOM_SHARE, MOST_RANDOM = 0.4, 10_000  # of the steps, which the first round takes
ROUND_STEPS, FEWEST_ROUNDS, MOST_ROUNDS = 5000, 3, 10  # after it
TRIALS = 5  # a round's models train as long as this many of cross-validation's
TIMING = "timing.json"


def round_ends(practice: Practice) -> list[int]:
    steps = practice.asked.steps
    first = min(RANDOM_SHARE * steps, max(MOST_RANDOM, steps / (MOST_ROUNDS + 1)))
    rounds = np.clip(math.ceil((steps - first) / ROUND_STEPS), FEWEST_ROUNDS, MOST_ROUNDS)
    return [round(end) for end in np.linspace(first, steps, rounds + 1).tolist()]


def _is_sluggish(dataset: Dataset) -> bool:
    """Whether the vectors change less in the practice than in the demonstrations.

    Uncertain guesses lie near the mean action. An agent that copies them moves too little, and so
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
    folder = stages.folder
    assert folder is not None
    brief = replace(stages, folder=None, budget=copy.copy(stages.budget))
    brief.budget.trial_updates *= TRIALS
    encoded: Dataset | None = None

    def guessed(data: Demonstrations) -> Demonstrations:
        nonlocal encoded
        frames = np.arange(len(data.dataset.frames))
        encoded = with_vectors(data.dataset, encoder, frames, stages.noise, encoded)
        seen = replace(data, dataset=encoded)
        return seen.with_guesses(best_guesser(stages, "round", seen, encoder, brief)(seen.missing))

    ends = round_ends(practice)
    if practice.taken(folder) >= ends[1] and not (folder / TIMING).exists():
        guessed(data)  # practice that is used again must lead to the same choice of a guesser
    for number, end in list(enumerate(ends))[1:]:
        agent, forceful = None, False
        if practice.taken(folder) < end:
            seen = guessed(data)
            trial = _timed(brief, timing(seen, asked), asked, encoder)
            agent = Agent(cloned(trial, "round", seen, encoder))
            forceful = _is_sluggish(seen.dataset)
        with stages.budget.paused():
            data = divided(practice.round(folder, number, end, agent, forceful))
    if not (folder / TIMING).exists():  # stored, since checkpoints have its shapes
        write_document(own(folder, TIMING), "agent", timing(guessed(data), asked))
    return _timed(stages, read_document(folder / TIMING, "agent"), asked, encoder), data


def _timed(stages: Stages, found: Settings, asked: ImitateSettings, encoder: Encoder) -> Stages:
    config = replace(stages.config, **{k: getattr(asked, k) or x for k, x in found.items()})
    history = max(config.history, encoder.observation.history)
    return replace(stages, config=config, observation=replace(stages.observation, history=history))
