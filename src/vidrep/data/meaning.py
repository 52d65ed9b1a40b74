"""Work out from a dataset's shards what its manifest says of the components and the rate."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION, INPUT, TIME, Column, ColumnType, assemble
from vidrep.data.components import Components, work_out
from vidrep.data.shards import Shard

SAMPLE_ROWS = 200_000
SAME_RATE = 1.15  # clocks drift and jitter, and 25 frames a second are not 30


def components_of(
    shards: Sequence[Shard], types: Mapping[str, ColumnType], relative: Collection[str] = ()
) -> dict[str, Components]:
    wanted = {n: each for n, each in types.items() if n == ACTION or n.startswith(INPUT)}
    return work_out(*_sample(shards, wanted, ACTION), relative) if wanted else {}


def rate_of(shards: Sequence[Shard], types: Mapping[str, ColumnType]) -> float | None:
    """Return the steps a second that the frames' times show."""
    if TIME not in types:
        return None
    sample, goes_on = _sample(shards, {TIME: types[TIME]}, TIME)
    times = sample[TIME]
    return rate_of_gaps(np.diff(times.values)[(goes_on & times.known)[:-1] & times.known[1:]])


def same_rate(one: float, other: float) -> bool:
    return max(one, other) <= SAME_RATE * min(one, other)


def rate_of_gaps(gaps: NDArray[np.float64]) -> float | None:
    if not len(gaps) or not (usual := np.quantile(gaps, 0.5, method="lower")) > 0:
        return None
    # The mean, since clocks round, and a rate that was lowered takes uneven numbers of frames.
    return float(f"{1 / gaps[(usual / 2.5 < gaps) & (gaps < 2.5 * usual)].mean():.4g}")


def _sample(
    shards: Sequence[Shard], types: Mapping[str, ColumnType], needed: str
) -> tuple[dict[str, Column], NDArray[np.bool_]]:
    """Join some shards from all over, those with the column `needed` first."""
    shuffled = (shards[number] for number in np.random.default_rng(0).permutation(len(shards)))
    parts: dict[str, list[tuple[int, Column]]] = {name: [] for name in types}
    rows, ends = 0, []
    for shard in sorted(shuffled, key=lambda each: needed not in each.types):
        if rows < SAMPLE_ROWS:
            for name, column in shard.read_columns(types).items():
                parts[name].append((rows, column))
            ends.append(rows + shard.starts[1:] - 1)
            rows += shard.frame_count
    goes_on = np.ones(rows, bool)
    goes_on[np.concatenate(ends)] = False
    return {name: assemble(types[name], rows, parts[name]) for name in types}, goes_on
