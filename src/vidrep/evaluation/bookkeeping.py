"""Tell the labels that only say where a row belongs from those that describe the scene."""

import numpy as np

from vidrep.data.columns import LABEL, Label
from vidrep.data.dataset import Dataset
from vidrep.importing.steps.clocks import names_a_clock
from vidrep.importing.steps.endings import EPISODE_NUMBERS, FLAGS
from vidrep.importing.steps.frame_numbers import COUNTER, INDEX

RISES_TO_A_FALL = 10  # a counter may start over, but seldom


def bookkeeping_labels(dataset: Dataset) -> set[str]:
    """Name the clocks, counters and marks of episodes that came in as labels of the state."""
    return {
        name
        for name, label in dataset.labels.items()
        if label == Label() and _is_bookkeeping(dataset, name)
    }


def _is_bookkeeping(dataset: Dataset, name: str) -> bool:
    if name in (*FLAGS, *EPISODE_NUMBERS):
        return True
    if not (names_a_clock(name) or INDEX.fullmatch(name) or COUNTER.fullmatch(name)):
        return False
    column = dataset.column(LABEL + name)
    if column.type.shape or column.type.names is not None:
        return not column.type.shape
    # The name alone would also catch a game's countdown, or the `index` of a chosen item.
    rows = np.flatnonzero(column.known)
    within = np.diff(dataset.episode_of(rows)) == 0
    steps = np.diff(column.values[rows].astype(np.float64))[within]
    return bool((steps > 0).sum() > RISES_TO_A_FALL * (steps < 0).sum())
