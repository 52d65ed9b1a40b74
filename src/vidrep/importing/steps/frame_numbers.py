"""Find each row's frame from what the row says: an image's name, or a frame's number."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.data.columns import is_text
from vidrep.importing.steps.clocks import Seconds, usual_step
from vidrep.importing.steps.endings import EPISODE_NUMBERS, lasts_by_number
from vidrep.importing.steps.rows import Numbers, Rows, Timeline

INDEX = re.compile(r"frames?_?(?:index|idx|id|number|num|no|nr|#)")
COUNTER = re.compile(r"(?:time_?)?step(?:_(?:index|idx|id|number))?|tick|index|idx|seq")
OTHER_MOMENT = re.compile(r"next|prev|goal")
NO_FRAME = -1
MOSTLY = 2 / 3


class Found(NamedTuple):
    frames: Numbers
    """Of each row, or NO_FRAME."""
    how: str
    remarks: tuple[str, ...] = ()


def by_image_name(log: Rows, series: Timeline) -> Found | None:
    places = {
        name.casefold(): place
        for place, file in enumerate(series.files)
        for name in (file.stem, file.name)
        if not name.isdecimal()
    }
    found = {
        name: np.array([places.get(_file_name(cell), NO_FRAME) for cell in values.tolist()])
        for name, values in log.columns.items()
        if places and is_text(values) and not OTHER_MOMENT.search(name)
    }
    best = max(found, key=lambda name: len(set(found[name].tolist())), default=None)
    if best is None:
        return None
    frames, cells = found[best], log.columns[best]
    named, counts = np.unique(frames[frames != NO_FRAME], return_counts=True)
    if not len(named) or 2 * len(named) < min(cells.count(), len(series.files)):
        return None
    require(
        counts.max() == 1,
        f"{log.origin} has {counts.max()} rows for {series.files[named[counts.argmax()]].name}. "
        "Give each image at most one row.",
    )
    return Found(frames, "image name", _lost(cells[frames == NO_FRAME].compressed().tolist()))


def _file_name(cell: str | None) -> str:
    return re.split(r"[\\/]", cell or "")[-1].casefold()


def _lost(images: Sequence[object]) -> tuple[str, ...]:
    listed = some_names(list(map(str, images)), 5)
    return (f"Rows are passed over, as their images are missing: {listed}.",) if images else ()


def find_index(log: Rows) -> Numbers | None:
    """Return a column such as `frame_index`, if it gives each row a number of its own."""
    for name, values in log.columns.items():
        if values.dtype.kind in "iu" and values.count() == len(values) and INDEX.fullmatch(name):
            numbers = run_on(np.asarray(values, np.int64), log)
            if numbers.min() >= 0 and len(np.unique(numbers)) == len(numbers):
                return numbers
    return None


def by_lost_rows(log: Rows, count: int) -> Found | None:
    """Number the rows by a steady clock or `step`, if with its gaps they make `count` frames."""
    counters = (x for name, x in log.columns.items() if COUNTER.fullmatch(name) and not is_text(x))
    for times in [*([log.clock.values] if log.clock else []), *map(np.asarray, counters)]:
        if 3 <= len(times) < count and (np.diff(times) > 0).all():
            steps = np.diff(times) / usual_step(times)
            frames = np.concatenate([[0], np.cumsum(np.rint(steps), dtype=np.int64)])
            steady = (np.abs(steps - np.rint(steps)) < 1 / 3).all() and steps.min() > 1 / 2
            if steady and count == frames[-1] + 1:
                return Found(frames, "row order, leaving out where the log's own count has gaps")
    return None


def run_on(numbers: Numbers, log: Rows) -> Numbers:
    """Count on where the numbers start over with each episode of the log."""
    episodes = [log.columns[name] for name in EPISODE_NUMBERS if name in log.columns]
    if not episodes or len(np.unique(numbers)) == len(numbers):
        return numbers
    lasts = np.array(lasts_by_number(episodes[0], len(numbers)))
    lengths = [own.max() + 1 - numbers.min() for own in np.split(numbers, lasts[:-1] + 1)]
    firsts = np.cumsum([0, *lengths[:-1]])
    return np.asarray(numbers + np.repeat(firsts, np.diff(lasts, prepend=-1)))


def by_number(log: Rows, numbers: Numbers, frames: Timeline, strict: bool) -> Found | None:
    times = None if frames.times is None else frames.times + frames.start
    found = _by_image_number(log.origin, numbers, frames, strict)
    return found or _by_position(numbers, frames.length, times, strict)


def _by_image_number(origin: str, numbers: Numbers, series: Timeline, strict: bool) -> Found | None:
    """Read the numbers as those in the images' names, if they are."""
    if series.counters is None:
        return None
    places = {counter: place for place, counter in enumerate(series.counters)}
    frames = np.array([places.get(number, NO_FRAME) for number in numbers.tolist()])
    lost, from_zero = numbers[frames == NO_FRAME].tolist(), numbers.max() < len(series.files)
    inside = all(series.counters[0] < number < series.counters[-1] for number in lost)
    if len(lost) > (1 - MOSTLY) * len(numbers) or (from_zero and not inside):
        return None
    if from_zero and (strict or lost) and (frames != numbers).any():
        absent = f", of which {lost[0]} is missing" if lost else ""
        raise VidrepError(
            f"In {origin} it is ambiguous whether `frame` counts from 0 or gives the numbers in "
            f"the images' names{absent}. Add a row for the last frame, or number the images from 0."
        )
    return Found(frames, "the numbers of the images", _lost(lost))


def _by_position(numbers: Numbers, count: int, times: Seconds | None, strict: bool) -> Found | None:
    """Read the numbers as counting from 0. Unless `strict`, they may count from elsewhere."""
    if numbers.max() < count:
        return Found(numbers, "frame index")
    if times is not None and (step := usual_step(times)):
        slots = np.rint((times - times[0]) / step).astype(np.int64)
        late = round(float(times[0]) / step)  # its first frames may be among those dropped
        slots += late if numbers.max() == slots[-1] + late else 0
        if numbers.max() <= slots[-1] and (np.diff(slots) > 0).all():
            frames = np.searchsorted(slots, numbers)
            remark = "The video has dropped frames, whose rows are passed over."
            kept = np.where(slots[frames] == numbers, frames, NO_FRAME)
            return Found(kept, "frame index", (remark,))
    if not strict and numbers.max() - numbers.min() == count - 1:
        remark = "The frame index of its log does not begin at 0, so its least is the first frame."
        return Found(numbers - numbers.min(), "frame index", (remark,))
    return None
