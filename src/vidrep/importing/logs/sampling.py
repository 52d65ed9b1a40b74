"""Find each frame's row by time, where the log has a clock of its own."""

import numpy as np

from vidrep.importing.logs.clocks import ROUNDING, WALL, Seconds, nearest, usual_step
from vidrep.importing.logs.frame_numbers import Found, Numbers

NO_ROW = -1
GAP = 1.5  # usual steps; a longer one has lost a row or a frame


def has_gaps(times: Seconds) -> bool:
    return bool((np.diff(times) > GAP * usual_step(times)).any())


def rows_of_frames(rows: Seconds, frames: Seconds) -> Numbers:
    """Give each frame the row within half a frame of it, or else the row that is still in force."""
    reach, period = usual_step(frames) / 2 + ROUNDING / 10, usual_step(rows)
    closest = nearest(rows, frames)
    latest = np.searchsorted(rows, frames, side="right") - 1
    lasting = np.diff(rows, append=np.inf)
    if not is_of_changes(rows, frames):
        lasting = np.where(lasting > GAP * period, period - min(reach, period), lasting)
    in_force = (latest >= 0) & (frames - rows[latest] < lasting[latest])
    chosen = np.where(in_force, latest, NO_ROW)
    return np.where(np.abs(rows[closest] - frames) <= reach, closest, chosen)


def is_of_changes(rows: Seconds, frames: Seconds) -> bool:
    """Tell a log that has a row only when something changes: it is sparse, and has no rate."""
    period = usual_step(rows)
    regular = np.abs(np.diff(rows) - period) <= period / 5
    return period > GAP * usual_step(frames) and regular.mean() < 0.7


def by_lost_rows(times: Seconds, count: int) -> Found | None:
    """Number a log's rows by its own steady clock, if with the gaps they make `count` frames."""
    if len(times) < 3 or not (np.diff(times) > 0).all():
        return None
    steps = np.diff(times) / usual_step(times)
    frames = np.concatenate([[0], np.cumsum(np.rint(steps), dtype=np.int64)])
    steady = (np.abs(steps - np.rint(steps)) < 1 / 3).all() and steps.min() > 1 / 2
    fits = steady and len(times) < count == frames[-1] + 1
    return (
        Found(frames, "row order, leaving out where the log's own count has gaps") if fits else None
    )


def contradicts_order(rows: Seconds, frames: Seconds) -> bool:
    """Say whether the clock of a log with a row for each frame shows that they are not in step.

    Videos are often saved at another rate than they were taken at, and loggers count from their
    own start. So the clock counts only if it has the frames' rate and its rows fall on them.
    """
    step, complete = usual_step(frames), len(rows) == len(frames)
    lag = rows - frames[: len(rows)]
    if complete and np.ptp(lag) < step / 2 and -step / 2 < np.median(lag) <= step + ROUNDING:
        return False  # each row was stamped while its frame was shown, or as that ended
    inside = (rows > frames[0] - step / 2) & (rows < frames[-1] + step / 2)
    if frames[0] > WALL:
        return True
    if abs(usual_step(rows) - step) > step / 10 or inside.mean() < 0.5:
        return False
    lost_one = inside.all() and (not complete or has_gaps(frames))
    distances = np.abs(rows - frames[nearest(frames, rows)])[inside]
    return bool((distances <= (step / 3 if lost_one else ROUNDING)).mean() >= 0.8)
