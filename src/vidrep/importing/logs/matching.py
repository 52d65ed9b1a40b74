"""Match a log's rows to frames: by image name, frame index or timestamp, or else in order."""

from dataclasses import replace

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, REWARD
from vidrep.importing.logs import clocks, sampling
from vidrep.importing.logs.clocks import ROUNDING, Clock, Seconds
from vidrep.importing.logs.frame_numbers import (
    NO_FRAME,
    Found,
    Numbers,
    Series,
    by_image_name,
    by_image_number,
    by_position,
    find_index,
    run_on,
    step_counters,
)
from vidrep.importing.logs.key_events import KeyEvents
from vidrep.importing.logs.sampling import NO_ROW
from vidrep.importing.logs.side_files import Log
from vidrep.importing.logs.steps import Match, Steps, known_rows, rows_at
from vidrep.importing.settings import ImportSettings


class Matcher:
    """Matches one log to `count` frames, which are shown at `times` if they have a clock.

    Those count from the first frame, which a video's own clock puts at `start`.
    """

    def __init__(
        self,
        log: Log,
        series: Series,
        settings: ImportSettings,
        count: int,
        times: Seconds | None,
        start: float,
    ) -> None:
        self._log, self._steps, self._series = log, log.steps, series
        self._settings, self._count, self._start = settings, count, start
        self._times = series.times if times is None else times
        self._clock = clocks.find_clock(log.steps.columns)
        self._counts_agree = log.rows in (count, count - 1)

    def steps(self) -> Steps:
        if self._log.events:
            return self._of_events(self._log.events)
        if found := by_image_name(self._steps, self._series) or self._by_frame_column():
            return self._numbered(found)
        index = find_index(self._steps)
        found = None if index is None else self._by_number(index, strict=False)
        # An index that only counts the rows says less than a clock, and may miss dropped frames.
        telling = index is not None and bool((np.diff(index) != 1).any() or index[0] > 1)
        dropped = self._times is not None and sampling.has_gaps(self._times)
        if found and telling and not dropped and self._settings.log_offset is None:
            return self._numbered(found)
        if timed := self._by_time():
            return timed
        counters = [*([self._clock.values] if self._clock else []), *step_counters(self._steps)]
        if not found or not telling:
            lost = (sampling.by_lost_rows(each, self._count) for each in counters)
            found = next(filter(None, lost), found)
        return self._numbered(found) if found else self._in_order()

    def _by_frame_column(self) -> Found | None:
        if self._log.frame is None:
            return None
        numbers = run_on(self._log.frame, self._steps)
        found = self._by_number(numbers, strict=True)
        require(
            found,
            f"{self._steps.origin} has a row for frame {numbers.max()}, and the frames are 0 to "
            f"{self._count - 1}. Number frames from 0, and check that it is this recording's.",
        )
        return found

    def _by_number(self, numbers: Numbers, strict: bool) -> Found | None:
        return by_image_number(self._steps.origin, numbers, self._series, strict) or by_position(
            numbers, self._count, None if self._times is None else self._times + self._start, strict
        )

    def _numbered(self, found: Found) -> Steps:
        rows, used = np.full(self._count, NO_ROW), found.frames != NO_FRAME
        rows[found.frames[used]] = np.flatnonzero(used)
        gap = None
        if self._times is not None and used.any():
            gap = _largest_gap(self._times[rows != NO_ROW], self._times)
        return self._picked(rows, Match(found.how, gap), found.remarks)

    def _in_order(self) -> Steps:
        try:
            self._steps.check(self._count, self._settings.incoming_actions)
        except VidrepError as error:
            raise self._without_clock() or error from None
        why = "its times are not on the frames' clock" if self._clock else "it has no clock"
        match = Match(f"row order, as the counts agree and {why}")
        return replace(self._steps, endings=self._endings(np.arange(self._log.rows)), match=match)

    def _without_clock(self) -> VidrepError | None:
        if self._clock is None or self._times is None or self._counts_agree:
            return None
        values, duration = self._clock.values, self._times[-1] - self._times[0]
        return VidrepError(
            f"{self._steps.origin} has {self._log.rows} rows for {self._count} frames, and its "
            f"{self._clock.name} ({np.nanmin(values):.15g} to {np.nanmax(values):.15g}) does not "
            f"show where they lie in the recording's {duration:.2f} s. Give rising times, and pass "
            "--log-offset 0 if the two began together, or else the seconds that the log is late."
        )

    def _placed(self, clock: Clock, frames: Seconds) -> tuple[Numbers, Seconds, float] | None:
        """Return the rows in order of time, their times on the frames' clock, and the shift."""
        seconds = clock.seconds(frames[-1] - frames[0])
        timed = np.flatnonzero(np.isfinite(seconds))
        steps = np.diff(seconds[timed])
        span, distinct = np.ptp(seconds[timed]), len(np.unique(seconds[timed]))
        starts_over = (steps < -span / 2).any() and (steps < 0).mean() < 0.3
        if starts_over or (not self._log.events and distinct <= max(len(timed) / 2, 1)):
            return None
        order = timed[np.argsort(seconds[timed], kind="stable")]
        offset = self._settings.log_offset
        if self._start and clocks.counts_from_before(seconds[order], frames, self._start):
            seconds = seconds - self._start
        times = clocks.place(seconds[order], frames, offset, sampled=not self._log.events)
        if times is None or (clock.whole and offset is None and np.median(times) > frames[-1]):
            return None
        return order, times, float(times[0] - seconds[order[0]])

    def _by_time(self) -> Steps | None:
        frames, asked = self._times, self._settings.log_offset is not None
        placed = None
        if self._clock and frames is not None and len(frames) > 1:
            placed = self._placed(self._clock, frames)
        require(
            placed or not asked,
            f"--log-offset needs rising times both in {self._steps.origin}, in a column such as "
            "timestamp, and in its frames. Leave it out.",
        )
        if placed is None or frames is None:
            return None
        order, times, shift = placed
        one_a_frame = self._counts_agree and not asked
        if one_a_frame and not sampling.contradicts_order(times, frames):
            in_step = np.abs(times - frames[: len(times)]).max() < clocks.usual_step(frames) / 2
            if shift or not in_step or len(order) < self._log.rows:
                return None
        chosen = sampling.rows_of_frames(times, frames)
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
        if sampling.is_of_changes(times, frames):
            remarks.append("Its log has no steady rate, so each row holds until the next.")
        rows = np.where(chosen == NO_ROW, NO_ROW, order[chosen])
        steps = self._picked(rows, Match("timestamp", _largest_gap(times, frames)), tuple(remarks))
        if REWARD not in steps.columns or steps.columns[REWARD].dtype.kind == "O":
            return steps
        # Each row pays once: to the frame that took it, or else to the one that it falls in.
        paid = np.ma.filled(rows_at(self._steps.columns[REWARD], order), 0)
        payee = np.searchsorted(frames, times, side="right") - 1
        taken = np.flatnonzero(chosen != NO_ROW)[::-1]
        payee[chosen[taken]] = taken
        if self._settings.incoming_actions:
            payee += ~np.isin(np.arange(len(times)), chosen)
        inside = (payee >= 0) & (payee < self._count)
        totals = np.bincount(payee[inside], paid[inside], self._count)
        rewards = np.ma.array(totals, mask=np.ma.getmaskarray(steps.columns[REWARD]))
        return replace(steps, columns={**steps.columns, REWARD: rewards})

    def _of_events(self, events: KeyEvents) -> Steps:
        order, moments = self._moments()
        columns = {}
        for name, values in self._steps.columns.items():
            if name not in events.columns:  # such as the mouse's place, which holds until it moves
                known = known_rows(rows_at(values, order))
                latest = np.searchsorted(moments[known], np.arange(self._count), side="right")
                columns[name] = rows_at(values, np.concatenate([[NO_ROW], order[known]])[latest])
        columns.pop(REWARD, None)
        held = events.columns[0] if self._settings.action else ACTION
        columns[held] = events.held(order, moments, self._count)
        match = Match("the times at which keys went down and up")
        remarks = self._steps.remarks
        if events.passed_over(order):
            remarks += (
                "Rows of keys that lack a time, or go neither down nor up, are passed over.",
            )
        return replace(self._steps, columns=columns, endings={}, remarks=remarks, match=match)

    def _moments(self) -> tuple[Numbers, Seconds]:
        """Return the rows in order of time, and their times counted in frames."""
        if self._log.frame is not None:
            order = np.argsort(self._log.frame, kind="stable")
            return order, self._log.frame[order].astype(np.float64)
        frames, placed = self._times, None
        if self._clock and frames is not None and len(frames) > 1:
            placed = self._placed(self._clock, frames)
        if placed is None or frames is None:
            raise VidrepError(
                f"{self._steps.origin} has keys that go down and up, and nothing shows at which "
                "frames. Give it a column `frame`, or `time` in seconds into the video. For a "
                "clock of its own, pass --log-offset with the seconds to its first row."
            )
        order, times, _ = placed
        step = clocks.usual_step(frames)
        known = np.concatenate([[frames[0] - step], frames, [frames[-1] + step]])
        close = known[clocks.nearest(known, times)]
        times = np.where(np.abs(close - times) <= ROUNDING, close, times)
        return order, np.interp(times, known, np.arange(-1, self._count + 1))

    def _picked(self, rows: Numbers, match: Match, remarks: tuple[str, ...]) -> Steps:
        """Return the steps in which frame t has the row `rows[t]`."""
        steps = self._steps
        require(
            (rows != NO_ROW).any(),
            f"No row of {steps.origin} is for any frame, going by {match.how}. Check that it "
            "belongs to this recording.",
        )
        return replace(
            steps,
            columns={name: rows_at(values, rows) for name, values in steps.columns.items()},
            endings=self._endings(rows),
            remarks=steps.remarks + remarks,
            match=match,
        )

    def _endings(self, rows: Numbers) -> dict[int, int]:
        """Move the log's endings from its rows to the frames that have them."""
        frames = np.flatnonzero(rows != NO_ROW)
        endings = {}
        for row, ending in self._steps.endings.items():
            place = int(np.searchsorted(rows[frames], row, side="right")) - 1
            if place >= 0:
                endings[self._count - 1 if place == len(frames) - 1 else int(frames[place])] = (
                    ending
                )
        return endings


def _largest_gap(rows: Seconds, frames: Seconds) -> float:
    """Of all frames but the last, which needs no action, to the nearest row."""
    return float(np.abs(rows[clocks.nearest(rows, frames[:-1])] - frames[:-1]).max(initial=0))
