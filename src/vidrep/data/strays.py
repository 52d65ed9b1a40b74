"""Keep a stray value, such as a logger's 9999, from setting the scale of an action or an input."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vidrep.core.progress import say
from vidrep.data.columns import ACTION, INPUT, SOURCE, Column, check_size

if TYPE_CHECKING:
    from vidrep.data.dataset import Dataset

RAREST = 0.005  # of the rows
GAP = 20  # times the range of the others, with nothing in between
LONGEST = 2  # steps; what lasts longer, as a trigger's press does, is taken to be meant


def without_strays(dataset: "Dataset", tell: Callable[[str], None] = say) -> "Dataset":
    """Return a view for training, in which each stray value repeats the step before it."""

    def screen(name: str, column: Column) -> Column:
        if column.type.discrete or not (name == ACTION or name.startswith(INPUT)):
            return column
        check_size(f"{name} of {dataset.path}", column)
        rows, values = np.flatnonzero(column.known), column.values.reshape(len(column.known), -1)
        for place in range(values.shape[1]):
            if (stray := strays_in(values[rows, place])).any():
                first, values = rows[stray][0], values.copy()
                tell(
                    f"Component {place} of {name} is {values[first, place]:g} at "
                    f"{_place(dataset, first)}, far from its other values. Training reads that "
                    f"row, and {stray.sum() - 1} more like it, as the step before."
                )
                before = np.searchsorted(rows[~stray], rows[stray]).clip(min=1) - 1
                values[rows[stray], place] = values[rows[~stray][before], place]
        return replace(column, values=values.reshape(column.values.shape))

    return dataset.screened_by(screen)


def strays_in(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    stray, most = np.zeros(len(values), bool), max(1, int(RAREST * len(values)))
    if len(values) < 50:
        return stray
    for signed in (values, -values):
        ordered = np.sort(signed)
        top = ordered[-most - 1 :]
        spread = top[:-1] - ordered[most]
        if len(gaps := np.flatnonzero((np.diff(top) > GAP * spread) & (spread > 0))):
            stray |= signed > top[gaps[0]]
    lengths = np.diff(np.flatnonzero(np.diff(stray, prepend=False, append=False)))[::2]
    return stray if lengths.max(initial=0) <= LONGEST else np.zeros_like(stray)


def _place(dataset: "Dataset", row: NDArray[np.int64]) -> str:
    number = int(dataset.episode_of(row))
    place = f"step {row - dataset.starts[number]} of episode {number}"
    sources = dataset.episodes[number].sources if SOURCE in dataset.types else None
    return f"{place} ({sources[0]})" if sources else place
