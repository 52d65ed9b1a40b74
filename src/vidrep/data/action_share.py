"""Keep the actions of only some episodes, to find out how few are enough."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.files import write_bytes
from vidrep.core.progress import say
from vidrep.data.columns import ACTION, REWARD
from vidrep.data.shards import Shard


def check_share(share: float | None) -> None:
    require(0 <= (share or 0) <= 1, f"action_share is {share}. Give a share from 0 to 1.")


def keep_actions(folder: Path, share: float, candidates: Sequence[NDArray[np.bool_]]) -> None:
    """Keep actions and rewards for the nearest whole number of episodes, evenly spread.

    `candidates` says, for each shard of the unfinished dataset, which episodes may keep them.
    """
    kept = np.concatenate(candidates)
    numbers = np.flatnonzero(kept)
    count = min(int(share * len(kept) + 0.5), len(numbers))
    kept[:] = False
    kept[numbers[np.arange(count) * len(numbers) // max(count, 1)]] = True
    ends = np.cumsum([len(each) for each in candidates])
    for number, own in enumerate(np.split(kept, ends[:-1])):
        shard = Shard(folder, number)
        rows = np.repeat(own, np.diff(shard.starts))
        changed = {n: x.only(rows) for n, x in shard.read_columns([ACTION, REWARD]).items()}
        write_bytes(shard.index_path, shard.with_columns(changed))
    say(f"Kept the actions of {count:,} of {len(kept):,} episodes.")
