"""Judge predicted actions against true ones, beside always giving the commonest or the mean."""

from typing import Any

import numpy as np
import scipy.stats
import torch
from numpy.typing import NDArray

from vidrep.data.columns import ACTION
from vidrep.data.components import Component, Components, differences
from vidrep.nn.coding import Coordinates
from vidrep.runs.results import ActionError

BLOCKS = 20  # neighbouring steps err alike, so the test is over this many stretches of them


def action_error(
    predicted: NDArray[Any], true: NDArray[Any], seen: NDArray[Any], components: Components = ()
) -> ActionError:
    """Each is [steps, ...]; `seen` are the training actions. Integers count as discrete."""
    predicted, true, seen = (each.reshape(len(each), -1) for each in (predicted, true, seen))
    if true.dtype.kind == "i":
        kinds, counts = np.unique(seen, axis=0, return_counts=True)
        own, guessing = ((x != true).any(axis=1) * 1.0 for x in (predicted, kinds[counts.argmax()]))
    else:
        coordinates = Coordinates(components or (Component(ACTION),) * true.shape[1])
        centre = coordinates(torch.tensor(seen)).mean(dim=0, keepdim=True)
        mean = coordinates.restore(centre).numpy()
        spread = np.sqrt(np.square(differences(mean, seen, components)).mean(axis=0))
        spread = np.where(np.ptp(seen, axis=0) > 0, spread.clip(min=1e-12), 1)
        own, guessing = (
            np.square(differences(x, true, components) / spread).mean(axis=1)
            for x in (predicted, mean)
        )
    gains = np.array(
        [each.mean() for each in np.array_split(guessing - own, min(BLOCKS, len(own)))]
    )
    needed = np.inf
    if len(gains) > 1:
        needed = scipy.stats.t.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / np.sqrt(len(gains))
    return {
        "action_error": float(own.mean()),
        "guessing_error": float(guessing.mean()),
        "beats_guessing": bool(gains.mean() > needed),
        "held_out_steps": len(own),
    }
