"""Guess actions from the frames, where demonstrations are livelier than random practice.

Vectors that were learnt from such video fit its poses, and miss what an action does in others: a
foot that the demonstrator never bends is not in them. A network that learns from the practice
alone does see it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION
from vidrep.imitation.budget import Budget, Stage
from vidrep.imitation.demonstrations import Demonstrations, Guesser, Rows
from vidrep.imitation.encoders import pixel_batch, untrained
from vidrep.imitation.inverse import InverseModel, inverse_history
from vidrep.imitation.settings import BASELINE_NETWORK
from vidrep.imitation.stages import Stages
from vidrep.nn.encoder import Encoder

LEAST_SLOPE, MOST_MEASURED = 0.5, 4000


def from_pixels(
    stages: Stages, name: str, data: Demonstrations, encoder: Encoder, updates: int
) -> Guesser:
    """Train an inverse model that dims as `encoder` does. Its `updates` are outside the budget."""
    config = replace(stages.config, batch_size=pixel_batch(stages))
    own = replace(stages, config=config, budget=Budget({name: Stage(1)}, updates, None))
    network = untrained(own, data, "inverse", inverse_history(data), encoder, **BASELINE_NETWORK)
    return InverseModel(own, name, data, network, head="regression")


def at_full_strength(guesser: Guesser, fold: Demonstrations) -> Guesser:
    """Undo the guesses' lean towards the mean, which is measured on what `fold` holds out.

    The guesses for all frames that lack an action are made at once, since each round needs them.
    """
    rows, true = fold.scored[:: -(-len(fold.scored) // MOST_MEASURED)], fold.actions.values
    known = true[fold.true]
    mean, low, high = known.mean(axis=0), known.min(axis=0), known.max(axis=0)
    wanted = true[rows] - mean
    slopes = ((guesser(rows) - mean) * wanted).sum(axis=0) / (np.square(wanted).sum(axis=0) + 1e-12)
    components = fold.dataset.components[ACTION]
    plain = [each.kind in ("number", "relative") and not each.target for each in components]

    def strengthened(frames: Rows) -> NDArray[Any]:
        guesses = guesser(frames)
        stronger = (mean + (guesses - mean) / slopes.clip(LEAST_SLOPE, 1)).clip(low, high)
        return np.where(np.reshape(plain, mean.shape), stronger, guesses).astype(guesses.dtype)

    kept = np.zeros(true.shape, np.float32)
    kept[fold.unknown] = strengthened(fold.unknown)
    return lambda frames: (
        kept[frames] if np.isin(frames, fold.unknown).all() else strengthened(frames)
    )
