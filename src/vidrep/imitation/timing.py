"""Work out how far ahead a policy should plan, and with which head, from the actions and the rate.

A command that changes slowly, as a person's or a position controller's does, says little about the
task in any one step, and a policy would only repeat it. So the policy plans a chunk, and takes its
first half. A force that changes at once must answer what was just seen.
"""

import numpy as np
import torch

from vidrep.core.settings import Settings
from vidrep.data.columns import ACTION, Column
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans
from vidrep.data.windows import chunk_rows
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.imitation.settings import ImitateSettings
from vidrep.nn.coding import Coordinates

ALIKE = 0.7  # the correlation of actions that are near enough in time to be planned together
LONGEST_SECONDS, LONGEST_STEPS = 0.8, 8  # without looking; the second where the rate is unknown
FEWEST_STEPS, MOST_STEPS = 4, 32
SAMPLE = 4096


def timing(data: Demonstrations, given: ImitateSettings) -> Settings:
    """Return the history, chunk, execute and head that go with the settings that are given."""
    discrete = data.actions.type.discrete
    steady = steady_steps(data.dataset, data.actions, data.spans, data.learnt)
    execute = given.execute or min(steady, max(1, (given.chunk or 2 * steady) // 2))
    return {
        "history": 2 if discrete or execute > 1 else 3,
        "chunk": 2 * execute if execute > 1 else 1,
        "execute": execute,
        "head": "levels" if discrete else "flow" if execute > 1 else "regression",
    }


def steady_steps(dataset: Dataset, actions: Column, spans: Spans, starts: Rows) -> int:
    """Return for how many steps from `starts` on the actions stay alike, or 1 if that is few."""
    if actions.type.discrete:
        return 1
    most = min(MOST_STEPS, int(LONGEST_SECONDS * dataset.rate)) if dataset.rate else LONGEST_STEPS
    sample = starts[:: -(-len(starts) // SAMPLE)]
    rows = chunk_rows(spans, actions.known, sample, most + 1)
    raw = torch.from_numpy(actions.values[rows].reshape(*rows.shape, -1))
    values = Coordinates(dataset.components[ACTION])(raw).numpy()
    variance = values[:, 0].var(axis=0)
    if not (moving := variance > 1e-12).any():
        return 1
    changes = (np.square(values - values[:, :1])[..., moving] / variance[moving]).mean(axis=2)
    real = rows == sample[:, None] + np.arange(most + 1)  # the others repeat an earlier row
    alike = 1 - (changes * real).sum(axis=0) / real.sum(axis=0).clip(min=1) / 2
    steps = int(np.cumprod(((alike >= ALIKE) & (real.mean(axis=0) > 0.25))[1:]).sum())
    return steps if steps >= FEWEST_STEPS else 1
