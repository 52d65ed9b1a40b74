"""Match a log's rows to frames: by image name, frame index or timestamp, or else in order."""

from typing import NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps import clocks, frame_numbers
from vidrep.importing.steps.clocks import ROUNDING, Seconds
from vidrep.importing.steps.frame_numbers import NO_FRAME, Found
from vidrep.importing.steps.rows import NO_ROW, Numbers, Rows, Timeline

FALLING = (
    "Its log's times fall, and are taken for a countdown. If the newest row comes first, turn the "
    "rows round."
)
GAPS = (
    "Its log has gaps, in which frames get no action. If it has a row only when something changes, "
    "pass --hold-rows."
)


class Placement(NamedTuple):
    picks: Numbers
    """The row of each frame."""
    rows: Numbers
    """Those that belong to any frame, in order of time."""
    owners: Numbers
    """The one frame that each of them belongs to."""
    how: str = ""
    by_time: bool = False
    gap: float | None = None
    """The most seconds between a frame and the row that is nearest to it."""
    remarks: tuple[str, ...] = ()

    def order_of(self, length: int) -> Numbers | None:
        """Return a log's rows as they happened, unless that is how it has them."""
        order = np.arange(length)
        if clocks.mostly_falls(self.rows):
            return order[::-1]
        if self.by_time or (np.diff(self.rows) > 0).all():
            return None
        order[np.sort(self.rows)] = self.rows
        return order

    def endings(self, rows: Rows) -> dict[int, int]:
        """Move the endings from the rows to the frames that have them."""
        frames = np.flatnonzero(self.picks != NO_ROW)
        places = np.searchsorted(self.picks[frames], list(rows.endings), side="right") - 1
        frames[-1] = len(self.picks) - 1
        found = zip(places, rows.endings.values(), strict=True)
        return {int(frames[place]): ending for place, ending in found if place >= 0}


def in_order(rows: Rows, frames: int, settings: ImportSettings) -> Placement:
    rows.check_count(frames, rows.leads_in(settings))
    every = np.arange(frames)
    return Placement(np.where(every < rows.length, every, NO_ROW), every, every)


class Matcher:
    def __init__(self, log: Rows, frames: Timeline, settings: ImportSettings) -> None:
        self._log, self._frames, self._settings = log, frames, settings
        self._count, self._times = frames.length, frames.times
        self._counts_agree = log.length in (frames.length, frames.length - 1)

    def placement(self) -> Placement:
        placed = self._of_events() if self._log.events else self._best()
        require(
            (placed.picks != NO_ROW).any(),
            f"No row of {self._log.origin} is for any frame, going by {placed.how}. Check that it "
            "belongs to this recording.",
        )
        return placed

    def _best(self) -> Placement:
        log = self._log
        if found := frame_numbers.by_image_name(log, self._frames) or self._by_frame_column():
            return self._numbered(found)
        index = frame_numbers.find_index(log)
        found = None if index is None else frame_numbers.by_number(log, index, self._frames, False)
        # An index that only counts the rows says less than a clock, and may miss dropped frames.
        telling = index is not None and bool((np.diff(index) != 1).any() or index[0] > 1)
        dropped = self._times is not None and clocks.has_gaps(self._times)
        if found and telling and not dropped and self._settings.log_offset is None:
            return self._numbered(found)
        if timed := self._by_time():
            return timed
        if not found or not telling:
            found = frame_numbers.by_lost_rows(log, self._count) or found
        return self._numbered(found) if found else self._in_order()

    def _by_frame_column(self) -> Found | None:
        if self._log.frame is None:
            return None
        numbers = frame_numbers.run_on(self._log.frame, self._log)
        found = frame_numbers.by_number(self._log, numbers, self._frames, True)
        require(
            found,
            f"{self._log.origin} has a row for frame {numbers.max()}, and the frames are 0 to "
            f"{self._count - 1}. Number frames from 0, and check that it is this recording's.",
        )
        return found

    def _numbered(self, found: Found) -> Placement:
        picks, used = np.full(self._count, NO_ROW), found.frames != NO_FRAME
        picks[found.frames[used]] = np.flatnonzero(used)
        owners, gap = np.flatnonzero(picks != NO_ROW), None
        if self._times is not None and used.any():
            gap = _largest_gap(self._times[owners], self._times)
        if self._settings.hold_rows:
            picks = picks[np.maximum.accumulate(np.arange(self._count) * (picks != NO_ROW))]
        return Placement(picks, picks[owners], owners, found.how, False, gap, found.remarks)

    def _in_order(self) -> Placement:
        log, clock, times = self._log, self._log.clock, self._times
        if clock and times is not None and not self._counts_agree:
            raise VidrepError(
                f"{log.origin} has {log.length} rows for {self._count} frames, and its "
                f"{clock.name} ({np.nanmin(clock.values):.15g} to {np.nanmax(clock.values):.15g}) "
                f"does not show where they lie in the recording's {np.ptp(times):.2f} s. Give "
                "rising times, and pass --log-offset 0 if the two began together, or else the "
                "seconds that the log is late."
            )
        why = "its times are not on the frames' clock" if clock else "it has no clock"
        how = f"row order, as the counts agree and {why}"
        remarks = (FALLING,) if clock and clock.falls else ()
        return in_order(log, self._count, self._settings)._replace(how=how, remarks=remarks)

    def _placed(self) -> tuple[Numbers, Seconds, Seconds, float] | None:
        """Return the rows in order of time, their times, the frames', and the rows' shift."""
        clock, frames, events = self._log.clock, self._times, self._log.events
        if clock is None or frames is None or len(frames) < 2:
            return None
        seconds = clock.seconds(frames[-1] - frames[0])
        timed = np.flatnonzero(np.isfinite(seconds))
        steps = np.diff(seconds[timed])
        span, distinct = np.ptp(seconds[timed]), len(np.unique(seconds[timed]))
        starts_over = (steps < -span / 2).any() and (steps < 0).mean() < 0.3
        if starts_over or (not events and distinct <= max(len(timed) / 2, 1)):
            return None
        order = timed[np.argsort(seconds[timed], kind="stable")]
        offset, start = self._settings.log_offset, self._frames.start
        if start and clocks.counts_from_before(seconds[order], frames, start):
            seconds = seconds - start
        times = clocks.place(seconds[order], frames, offset, sampled=not events)
        if times is None or (clock.whole and offset is None and np.median(times) > frames[-1]):
            return None
        return order, times, frames, float(times[0] - seconds[order[0]])

    def _by_time(self) -> Placement | None:
        placed, asked = self._placed(), self._settings.log_offset is not None
        require(
            placed or not asked,
            f"--log-offset needs rising times both in {self._log.origin}, in a column such as "
            "timestamp, and in its frames. Leave it out.",
        )
        if placed is None:
            return None
        order, times, frames, shift = placed
        if self._counts_agree and not asked and clocks.pauses(times) and not clocks.pauses(frames):
            return None  # the video stood still while the log's clock went on
        if self._counts_agree and not asked and not clocks.contradicts_order(times, frames):
            in_step = np.abs(times - frames[: len(times)]).max() < clocks.usual_step(frames) / 2
            if shift or not in_step or len(order) < self._log.length:
                return None
        chosen = clocks.rows_of_frames(times, frames, self._settings.hold_rows)
        remarks = []
        if shift and not asked:
            remarks.append(
                "Its log has a clock of its own and lasts as long as it does, so they are taken "
                "to begin together. If they do not, pass --log-offset."
            )
        elif not asked and (chosen[0] == NO_ROW or times[0] < frames[0] - ROUNDING):
            remarks.append(
                "By its clock, the log does not begin with the first frame. If it should, move it "
                "with --log-offset."
            )
        if clocks.is_of_changes(times, frames):
            remarks.append("Its log has no steady rate, so each row holds until the next.")
        elif ((chosen == NO_ROW) & (frames > times[0]) & (frames < times[-1])).mean() > 0.1:
            remarks.append(GAPS)
        # A row belongs to the first frame that took it, or else to the one that it falls in.
        owners = np.searchsorted(frames, times, side="right") - 1
        owners += self._log.leads_in(self._settings)
        taken = np.flatnonzero(chosen != NO_ROW)[::-1]
        owners[chosen[taken]] = taken
        picks, inside = np.where(chosen == NO_ROW, NO_ROW, order[chosen]), self._inside(owners)
        gap = _largest_gap(times, frames)
        return Placement(picks, order[inside], owners[inside], "timestamp", True, gap, (*remarks,))

    def _of_events(self) -> Placement:
        moments = self._moments()
        picks = np.searchsorted(moments, np.arange(self._count), side="right")
        owners = np.floor(moments).astype(np.int64)
        inside, how = self._inside(owners), "the times at which keys went down and up"
        return Placement(picks, inside + 1, owners[inside], how, True)

    def _moments(self) -> Seconds:
        """Return the time of each event, counted in frames."""
        if self._log.frame is not None:
            return self._log.frame[1:].astype(np.float64)
        if (placed := self._placed()) is None:
            raise VidrepError(
                f"{self._log.origin} has keys that go down and up, and nothing shows at which "
                "frames. Give it a column `frame`, or `time` in seconds into the video. For a "
                "clock of its own, pass --log-offset with the seconds to its first row."
            )
        order, times, frames, _ = placed
        step = clocks.usual_step(frames)
        known = np.concatenate([[frames[0] - step], frames, [frames[-1] + step]])
        close = known[clocks.nearest(known, times)]
        times = np.where(np.abs(close - times) <= ROUNDING, close, times)
        moments = np.interp(times, known, np.arange(-1, self._count + 1))
        return np.interp(np.arange(1, self._log.length), order, moments, -1, self._count)

    def _inside(self, owners: Numbers) -> Numbers:
        return np.flatnonzero((owners >= 0) & (owners < self._count))


def _largest_gap(rows: Seconds, frames: Seconds) -> float:
    """Of all frames but the last, which needs no action, to the nearest row."""
    return float(np.abs(rows[clocks.nearest(rows, frames[:-1])] - frames[:-1]).max(initial=0))
