"""Read a log's times, and place them on the clock of its recording's frames."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import is_text
from vidrep.importing.names import CLOCK, UNITS
from vidrep.importing.tables.tables import Values

Seconds = NDArray[np.float64]

TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d+):(\d+)(?:[.,:](\d+))?\s*([ap]m)?", re.IGNORECASE)
DAY = re.compile(r"\d[^:]*\s\d+:")  # a date before the time of day
WALL = 1e8  # seconds since 1970, which no recording lasts
ROUNDING = 0.0015  # seconds; containers and loggers round to milliseconds
SLOWEST_UNIT = 30  # a log that seems to last this many times its recording has a smaller unit
SLOWEST_ROWS = 5.0  # seconds apart; rows that seem slower may count milliseconds
GAP = 1.5  # usual steps; a longer one has lost a row or a frame
PAUSE, LEAST_PAUSE = 10, 2.0  # usual steps, and seconds


class Clock(NamedTuple):
    name: str
    values: Seconds
    """NaN where a row has none."""
    unit: float | None
    """In seconds, where the column's name or its values tell."""
    whole: bool
    """Bare whole numbers, which may as well count steps."""
    dated: bool = False
    """Whether it tells the day, which no game's countdown does."""

    @property
    def dense(self) -> Seconds:
        """The values, without a first or last one that lies far from all the others."""
        return np.where(_lone(self.values) > 0, np.nan, self.values)

    @property
    def falls(self) -> bool:
        return mostly_falls(self.values[np.isfinite(self.values)])

    def seconds(self, duration: float) -> Seconds:
        """Read the values in the unit that suits a recording of this length.

        A key may be held for long, so an end is missing only if it lies further off than that.
        """
        dense = self.dense
        gaps = np.sort(np.diff(np.unique(dense[np.isfinite(dense)])))
        # A few jumps that dwarf all the rest lead to stray times, and are no part of its length.
        totals = gaps.cumsum()
        jumps = [n for n in range(max(len(gaps) - 3, 4), len(gaps)) if gaps[n] > 10 * totals[n - 1]]
        span = float(gaps[: min(jumps, default=None)].sum())
        fitting = (unit for unit in (1, 1e-3, 1e-6) if span * unit <= SLOWEST_UNIT * duration)
        unit = self.unit or next(fitting, 1e-9)
        whole = np.nanmax(self.values) - np.nanmin(self.values)
        slow = not self.unit and len(gaps) and np.median(gaps) * unit > SLOWEST_ROWS
        if slow and duration < span * unit and 10 * span < whole <= 1000 * duration / unit:
            unit /= 1000  # in which all of it fits, so that the jumps were long holds after all
        return np.where(_lone(self.values) * unit > duration, np.nan, self.values * unit)


def names_a_clock(name: str) -> re.Match[str] | None:
    """The match's first group is the unit. Alone, `s` and `us` are more often something else."""
    return None if name in ("s", "us") else CLOCK.fullmatch(name)


def find_clock(columns: Mapping[str, Values]) -> Clock | None:
    """Return the first column that is named as a clock and holds times."""
    for name in sorted(columns, key=lambda name: "time" not in name):
        match, cells = names_a_clock(name), columns[name]
        if not match:
            continue
        if is_text(cells):
            values, unit = np.array([_read_time(cell) for cell in cells.tolist()]), 1.0
        else:
            values, unit = np.ma.filled(cells.astype(np.float64), np.nan), UNITS.get(match[1], 0)
        if 2 * np.isfinite(values).sum() > len(values):
            lone, known = _lone(values) > 0, values[np.isfinite(values)]
            middle = float(np.median(known))
            unit = unit or wall_unit(middle)
            in_turn = [known[0]] * int(known[0] < known[1:].min(initial=np.inf))
            in_turn += [known[-1]] * int(known[-1] > known[:-1].max(initial=-np.inf))
            values[lone & ~np.isin(values, in_turn)] = np.nan
            days = map(DAY.search, cells.compressed()[:1]) if is_text(cells) else ()
            dated = any(days) or middle * unit > WALL
            return Clock(name, values, unit or None, not unit and cells.dtype.kind != "f", dated)
    return None


def mostly_falls(values: NDArray[np.number]) -> bool:
    steps = np.diff(values)
    return bool((steps < 0).sum() > 3 * (steps > 0).sum())


def _lone(values: Seconds) -> Seconds:
    """Return how far each row of a rising clock lies from both its neighbours, or 0 if not far."""
    rows, found = np.flatnonzero(np.isfinite(values)), np.zeros(len(values))
    times, steps = values[rows], np.diff(values[rows])
    if len(rows) < 5 or (steps < 0).mean() > 0.25:
        return found
    spread = np.ptp(np.quantile(times, [0.25, 0.75], method="nearest"))
    apart = np.minimum(np.abs(np.append(np.inf, steps)), np.abs(np.append(steps, np.inf)))
    around = np.pad(np.abs(times[2:] - times[:-2]), 1, constant_values=5 * spread)
    found[rows] = apart * ((apart > np.maximum(10 * around, spread)) & (spread > 0))
    return found


def wall_unit(value: float) -> float:
    """Return the unit in which `value` is a time between 2001 and 2096, or else 0."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 1e9 <= value * unit < 4e9), 0)


def _read_time(text: str | None) -> float:
    """Read 2024-03-01T12:00:01.5, or 12:00:01.5 after a date in any other spelling or none."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    match = TIME_OF_DAY.search(text or "")
    if not match:
        return np.nan
    hours, minutes, seconds, fraction, half = match.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half.lower() == "pm")
    return 3600 * hour + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def usual_step(times: Seconds) -> float:
    """Return the mean step, leaving out gaps."""
    steps = np.diff(np.unique(times))
    if not len(steps):
        return 0.0
    middle = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - middle) <= middle / 2].mean())


def nearest(times: Seconds, wanted: Seconds) -> NDArray[np.int64]:
    """Return, for each wanted time, the place of the nearest of the rising `times`."""
    return np.searchsorted((times[1:] + times[:-1]) / 2, wanted - ROUNDING / 10, side="left")


def counts_from_before(rows: Seconds, frames: Seconds, start: float) -> bool:
    """Say whether a log is on the clock of a video that puts its first frame at `start`.

    That is often only a codec's delay, so it takes an end of the log that fits only so.
    """
    ends, close = rows[[0, -1]] - frames[[0, -1]], usual_step(frames) * 0.9
    return bool((np.abs(ends - start) < close).any() and not (np.abs(ends) < close).all())


def place(rows: Seconds, frames: Seconds, offset: float | None, sampled: bool) -> Seconds | None:
    """Return the rows' rising times on the frames' clock, or None if nothing relates the two.

    A log that is `sampled` throughout, and lasts as long as the frames, began with them.
    """
    shared = rows[0] <= frames[-1] + ROUNDING and rows[-1] >= frames[0] - ROUNDING
    anchored: Seconds = rows - rows[0] + frames[0]
    if offset is not None:
        moved = rows + offset
        meets = moved[0] <= frames[-1] and moved[-1] >= frames[0]
        return moved if shared or meets else anchored + offset
    if shared:
        return rows
    slack = 1.5 * max(usual_step(rows), usual_step(frames))
    return anchored if sampled and abs(anchored[-1] - frames[-1]) <= slack else None


def pauses(times: Seconds) -> list[int]:
    """Return the frames that are followed by a gap far longer than the clock's steps."""
    steps = np.diff(times)
    longest = max(LEAST_PAUSE, PAUSE * np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
    return [int(frame) for frame in np.flatnonzero(steps > longest)]


def has_gaps(times: Seconds) -> bool:
    return bool((np.diff(times) > GAP * usual_step(times)).any())


def rows_of_frames(rows: Seconds, frames: Seconds, hold: bool = False) -> NDArray[np.int64]:
    """Give each frame the row within half a frame of it, or else the row still in force, or -1."""
    reach, period = usual_step(frames) / 2 + ROUNDING / 10, usual_step(rows)
    closest = nearest(rows, frames)
    latest = np.searchsorted(rows, frames, side="right") - 1
    lasting = np.diff(rows, append=np.inf)
    if not (hold or is_of_changes(rows, frames)):
        lasting = np.where(lasting > GAP * period, period - min(reach, period), lasting)
    in_force = (latest >= 0) & (frames - rows[latest] < lasting[latest])
    chosen = np.where(in_force, latest, -1)
    return np.where(np.abs(rows[closest] - frames) <= reach, closest, chosen)


def is_of_changes(rows: Seconds, frames: Seconds) -> bool:
    """Tell a log that has a row only when something changes: it is sparse, and has no rate."""
    period = usual_step(rows)
    regular = np.abs(np.diff(rows) - period) <= period / 5
    return period > GAP * usual_step(frames) and regular.mean() < 0.7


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
