"""Give each kept frame its own row, with the movements and taps that come before the next."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION, GUESS, REWARD, is_text
from vidrep.importing.steps.key_events import keys_held
from vidrep.importing.steps.matching import Placement
from vidrep.importing.steps.roles import Merge, Steps
from vidrep.importing.steps.rows import NO_ROW, Numbers, components_in, known_rows, rows_at
from vidrep.importing.tables.tables import Values, held_keys

Totals = NDArray[np.float64]


def merged(steps: Steps, placed: Placement, kept: Numbers, incoming: bool) -> dict[str, Values]:
    """Return columns with a row for each of the `kept` frames."""
    found = {}
    for name, values in steps.columns.items():
        merger = _Merger(placed, kept, int(incoming and name in (ACTION, GUESS, REWARD)))
        merges = steps.merges.get(name, ["first"])
        if set(merges) == {"first"}:
            found[name] = merger.first(values)
        elif is_text(values):
            found[name] = merger.named_taps(name, values)
        else:
            parts = map(merger.merge, components_in(values), merges)
            found[name] = np.ma.stack(list(parts), axis=1).reshape(len(kept), *values.shape[1:])
    return found


class _Merger:
    """With a `shift` of 1, a frame's step is that of the frame after it."""

    def __init__(self, placed: Placement, kept: Numbers, shift: int) -> None:
        self._placed, self._kept, self._shift = placed, kept, shift
        self._picks = np.append(placed.picks, NO_ROW)[shift:]

    def first(self, values: Values) -> Values:
        return rows_at(values, self._picks[self._kept])

    def merge(self, values: Values, how: Merge) -> Values:
        if how == "first":
            return self.first(values)
        values = np.ma.masked_invalid(values) if how == "total" else values
        every = rows_at(values, self._placed.rows).filled(0).astype(np.float64)
        if how != "tap":
            lacking = ~known_rows(rows_at(values, self._picks))
            if how == "total":
                given = self._by_frame(known_rows(rows_at(values, self._placed.rows))) + ~lacking
                missing = self._by_step(given) == 0
            else:
                missing = self._by_step(lacking.astype(np.float64)) > 0
            sums: Values = np.ma.masked_invalid(self._by_step(self._by_frame(every)))
            return np.ma.array(sums.filled(0).astype(values.dtype), mask=sums.mask | missing)
        # A key that is still down at the next step counts there.
        held, presses = self.first(values), np.diff(every, prepend=0) > 0
        later = np.append(held[1:].filled(0), 0) > 0
        tapped = (self._by_step(self._by_frame(presses)) > 0) & ~later
        return np.ma.array(np.maximum(held.filled(0), tapped), mask=held.mask)

    def named_taps(self, name: str, values: Values) -> Values:
        keys = keys_held(name, values, str)
        held = [self.merge(each, "tap").filled(0) for each in keys.values()]
        steps = np.reshape(held, (len(keys), len(self._kept))).T
        names = [held_keys(list(compress(keys, each))) for each in steps.tolist()]
        return np.ma.array(names, object, mask=self.first(values).mask)

    def _by_frame(self, values: NDArray[Any]) -> Totals:
        frames = len(self._placed.picks) + 1
        return np.bincount(self._placed.owners, values, frames).astype(np.float64)[self._shift :]

    def _by_step(self, totals: Totals) -> Totals:
        return np.add.reduceat(totals[: len(self._placed.picks)], self._kept)
