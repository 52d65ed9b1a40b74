"""When each frame was taken, and which frames are kept."""

from collections.abc import Sequence

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.clocks import Seconds, usual_step
from vidrep.importing.steps.matching import Placement
from vidrep.importing.steps.rows import Numbers, Rows, Timeline, rows_at

CAMERAS_APART = 0.25  # seconds
TIME_TOLERANCE = 0.001  # Matroska rounds timestamps to milliseconds
LONGEST_STEP = 2.0  # of a clock with no unit that is taken to count seconds


def in_step(name: str, timelines: Sequence[Timeline]) -> Timeline:
    first, shortest = timelines[0], min(each.length for each in timelines)
    require(shortest, f"{name} has no frames. Leave it out.")
    for other in timelines[1:]:
        require(
            other.length == first.length,
            f"One camera of {name} ends after {shortest} frames, and another goes on. Trim them to "
            "the same moments.",
        )
        if first.times is not None and other.times is not None:
            for n in np.flatnonzero(np.abs(first.times - other.times) > CAMERAS_APART)[:1]:
                raise VidrepError(
                    f"Frame {n} of {name} is at {first.times[n]:.2f} s in one camera and at "
                    f"{other.times[n]:.2f} s in another. Give them one frame rate."
                )
    return first


def logged_times(rows: Rows, placed: Placement, lasts: list[int]) -> Seconds | None:
    """Return the frames' times by the clock of their rows, if that is in seconds and rises."""
    clock = rows.clock
    if clock is None or clock.whole or placed.by_time:
        return None
    times = rows_at(np.ma.array(clock.dense * (clock.unit or 1)), placed.picks).filled(np.nan)
    known, every = np.flatnonzero(np.isfinite(times)), np.arange(len(times))
    if len(known) < max(2, 0.9 * (len(times) - 1)):
        return None
    times = np.interp(every, known, times[known])
    gaps = np.diff(times)[~np.isin(every[:-1], lasts)]
    rises = (gaps >= 0).all() and 2 * (gaps > 0).sum() > len(gaps)
    return times if rises and (clock.unit or usual_step(times) < LONGEST_STEP) else None


def kept_frames(
    name: str, lasts: Numbers, terminal: Numbers, times: Seconds | None, settings: ImportSettings
) -> Numbers:
    """Return the first frame of each stretch of an episode, and the `terminal` frames."""
    every = np.arange(lasts[-1] + 1)
    firsts = np.append(0, lasts[:-1] + 1).repeat(np.diff(lasts, prepend=-1))
    slots = (every - firsts) // settings.stride
    if settings.fps:
        if times is None:
            raise VidrepError(f"{name} has no timestamps, which --fps needs. Use --stride.")
        slots = np.floor((times - times[firsts] + TIME_TOLERANCE) * settings.fps).astype(np.int64)
    return np.union1d(every[(every == firsts) | (np.diff(slots, prepend=0) > 0)], terminal)
