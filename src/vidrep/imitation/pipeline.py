"""vidrep's own method: pretrain on all the video, guess the missing actions, and clone.

Pixels are paid for in pretraining and in tuning. The inverse model and the policy's head are fitted
on stored vectors, before the tuning and anew after it. Where the vectors lack what the demonstrator
went by, they still serve to guess the actions, and the policy is a network of its own.
"""

import copy
from dataclasses import replace
from functools import cache, partial

from vidrep.imitation.budget import Stage
from vidrep.imitation.choices import choose
from vidrep.imitation.clone import Cloned, cloned, held_out_error, planned
from vidrep.imitation.demonstrations import Demonstrations, Guesser
from vidrep.imitation.encoders import PIXELS, PRETRAIN, pixel_batch, seen_by, untrained
from vidrep.imitation.inverse import best_guesser, widths
from vidrep.imitation.pauses import without_pauses
from vidrep.imitation.stages import Stages
from vidrep.imitation.tuning import tuned
from vidrep.nn.encoder import Encoder
from vidrep.runs.results import ActionError

# Each share is the steps that the stage has by default.
GUESSING = {"inverse": Stage(100, stored=True, guesses=True)}
FROZEN = GUESSING | {"clone": Stage(1000, stored=True)}
TUNED = GUESSING | {
    "clone": Stage(200, stored=True),
    "tune": Stage(3000),
    "inverse-again": GUESSING["inverse"],
    "clone-again": FROZEN["clone"],
}
UNDIMMED = "undimmed pixels"
# Cross-validation sees only the recorded backgrounds, so it flatters a policy that sees them too.
MARGIN, UNDIMMED_MARGIN = 0.03, 0.25
# A trial leaves a new network half trained. In games, where actions are discrete, it has gone on to
# play far better than vectors that had a lower error.
GAMES_MARGIN = -0.5


def pipeline(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> Cloned:
    assert encoder is not None
    seen, guesser, inverse = _guessed(stages, "inverse", data, encoder)
    seen = without_pauses(stages, seen, encoder)
    frames = replace(seen, dataset=data.dataset)
    reading = _best_reading(stages, seen.as_judged(), frames.as_judged(), encoder)
    if reading not in widths(encoder):
        stages.budget.merge("clone", PIXELS)
        network = _network(stages, data, "policy", encoder, reading)
        return Cloned(cloned(stages, PIXELS, frames, network), frames, inverse)
    width = widths(encoder)[reading]
    policy = cloned(stages, "clone", seen, encoder, width)
    if "tune" in stages.budget.stages:
        encoder = tuned(stages, frames, encoder, policy, guesser)
        data = replace(data, paused=seen.paused)
        seen, _, inverse = _guessed(stages, "inverse-again", data, encoder)
        policy = cloned(stages, "clone-again", seen, encoder, width)
    return Cloned(policy, seen, inverse)


def _guessed(
    stages: Stages, name: str, data: Demonstrations, encoder: Encoder
) -> tuple[Demonstrations, Guesser | None, ActionError | None]:
    """Return the data with vectors and with all actions, and what guessed those, and how well."""
    data = seen_by(stages, data, encoder)
    if not len(data.missing):
        return data, None, None
    guesser = best_guesser(stages, name, data, encoder)
    return data.with_guesses(guesser(data.missing)), guesser, held_out_error(data, guesser)


def _network(
    stages: Stages, data: Demonstrations, purpose: str, encoder: Encoder, reading: str
) -> Encoder:
    like = encoder if reading == PIXELS else None
    return untrained(stages, data, purpose, stages.observation.history, like)


def _best_reading(
    stages: Stages, seen: Demonstrations, frames: Demonstrations, encoder: Encoder
) -> str:
    """The policy reads whole vectors, unless their points alone or the pixels do better.

    They are judged by the last action that it takes before it looks again. Dimming was chosen for
    guessing, which needs no goal, so it may have hidden one.
    """
    network = cache(partial(_network, stages, frames, "trial", encoder))
    head = "levels" if seen.actions.type.discrete else "regression"  # a flow would need longer

    def error(reading: str, trial: Stages, fold: Demonstrations) -> ActionError:
        config, own = replace(trial.config, head=head), encoder
        if reading not in widths(encoder):
            config = replace(config, batch_size=pixel_batch(stages))
            fold, own = replace(fold, dataset=frames.dataset), copy.deepcopy(network(reading))
        trial = replace(trial, config=config)
        policy = cloned(trial, "trial", fold, own, widths(encoder).get(reading))
        return held_out_error(fold, planned(trial, fold, policy, policy.execute - 1))

    margins = dict.fromkeys(widths(encoder), MARGIN)
    if PRETRAIN in stages.budget.stages:
        margins[PIXELS] = GAMES_MARGIN if seen.actions.type.discrete else MARGIN
        if encoder.spec.dimming and not stages.config.foreground:
            margins[UNDIMMED] = UNDIMMED_MARGIN
    candidates = {each: partial(error, each) for each in margins}
    return choose(stages, seen, "the policy reads", candidates, margins)
