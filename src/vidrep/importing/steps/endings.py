"""Where episodes end, from the flags and numbers that arrays and tables have for it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.columns import is_text
from vidrep.data.shards import TERMINATED, TRUNCATED, UNKNOWN

FLAGS = {
    **dict.fromkeys(["terminated", "terminations", "terminal", "terminals"], "terminated"),
    **dict.fromkeys(["truncated", "truncations", "timeout", "timeouts"], "truncated"),
    **dict.fromkeys(["done", "dones", "is_last"], "done"),
    **dict.fromkeys(["is_first", "episode_starts"], "first"),
    "is_terminal": "terminated",
}
EPISODE_NUMBERS = ("episode_index", "episode_idx", "episode_id", "episode_number", "episode")
EPISODE_ENDS = "episode_ends"


def find_endings(
    name: str,
    named_flags: Mapping[str, NDArray[Any]],
    count: int,
    columns: Mapping[str, NDArray[Any]] = {},
    lasts: list[int] | None = None,
) -> dict[int, int]:
    """Return how episodes end, by their last frame. A single flag is about the last frame.

    Where `lasts` or a column of episodes' numbers says which those frames are, the flags only say
    how they end.
    """
    divisions = (lasts_by_number(columns[n], count) for n in EPISODE_NUMBERS if n in columns)
    lasts = lasts or next((each for each in divisions if len(each) > 1), None)
    flags = {FLAGS[flag]: values for flag, values in named_flags.items()}
    endings: dict[int, int] = {}
    done = TRUNCATED if "terminated" in flags else UNKNOWN
    meanings = {"first": UNKNOWN, "done": done, "truncated": TRUNCATED, "terminated": TERMINATED}
    for flag, ending in meanings.items():
        if flag not in flags:
            continue
        values = np.ma.filled(flags[flag], 0)
        require(
            not is_text(values) and (values.ndim == 0 or values.size in (count, count - 1)),
            f"{name} has {values.size} `{flag}` flags for {count} frames. "
            "Give a truth value for each step.",
        )
        raised = np.flatnonzero(values)
        if flag == "first":
            raised = raised[raised > 0] - 1
        else:
            # A flag that stays raised, as after a demonstration's first success, is one ending.
            raised = raised[~np.isin(raised + 1, raised) | np.isin(raised, lasts or [])]
        if flag != "first" and values.size < count:
            require(
                lasts is not None or (raised == values.size - 1).all(),
                f"{name} has one frame more than steps and ends an episode midway, so it is "
                "ambiguous where the next begins. Give each episode arrays of its own.",
            )
            raised[raised == values.size - 1] = count - 1
        endings |= dict.fromkeys(raised.tolist(), ending)
    return endings if lasts is None else {last: endings.get(last, UNKNOWN) for last in lasts}


def lasts_by_number(numbers: NDArray[Any], count: int) -> list[int]:
    """Return each episode's last row, given the episode's number or name in its rows."""
    rows = np.flatnonzero(~np.ma.getmaskarray(numbers))
    known = np.asarray(numbers)[rows]
    return [*(rows[1:][known[1:] != known[:-1]] - 1).tolist(), count - 1]


def lasts_by_ends(name: str, ends: NDArray[Any], count: int) -> list[int]:
    """Read `episode_ends`: the row after each episode, its last row, or a flag in that row."""
    ends = np.asarray(ends).ravel()
    if len(ends) == count and np.isin(ends, (0, 1)).all():
        return [*np.flatnonzero(ends[:-1]).tolist(), count - 1]
    require(
        not is_text(ends)
        and len(ends)
        and ends[-1] in (count, count - 1)
        and (np.diff(ends.astype(np.float64), prepend=0) >= 0).all(),
        f"{name} has {count:,} frames, and its {EPISODE_ENDS} end with {ends[-3:].tolist()}. Give "
        "rising numbers, of which the last is the number of frames.",
    )
    lasts: list[int] = (ends.astype(np.int64) - int(ends[-1] == count)).tolist()
    return lasts
