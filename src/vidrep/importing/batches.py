"""Arrays with two leading axes: episodes and their steps, or steps and parallel environments."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.endings import FLAGS
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.names import is_action
from vidrep.importing.settings import ImportSettings

OVERLAP_ROWS = 3


def is_time_first(
    name: str, frames: LazyArray, arrays: Mapping[str, LazyArray], settings: ImportSettings
) -> bool:
    """Tell [T, envs, H, W, C] from [episodes, T, H, W, C], and refuse [T, stack, H, W, C]."""
    if settings.first_axis:
        return settings.first_axis == "time"
    rows, width = frames.shape[:2]
    actions = [array.shape for key, array in arrays.items() if is_action(key)]
    one_a_row = [
        shape[:1] in ((rows,), (rows - 1,)) and shape[1:2] not in ((width,), (width - 1,))
        for shape in actions
    ]
    require(
        not any(one_a_row) and not _overlaps(frames),
        f"{name} has frames of shape {frames.shape}, which looks like a stack of {width} frames at "
        f"each step. Pass --stacked {width} to keep the newest, or --first-axis episodes if each "
        "row is an episode.",
    )
    if width == 1:
        return rows > 1
    flags = {
        FLAGS[key]: a for key, a in arrays.items() if key in FLAGS and a.shape == (rows, width)
    }
    for flag, array in flags.items():
        edge, values = 0 if flag == "first" else -1, array.load()
        if values[edge].all() != values[:, edge].all():
            return bool(values[edge].all())
    # Stable-Baselines3 gives even a discrete action an axis of its own.
    return rows > width and bool(flags) and all(len(shape) == 3 for shape in actions)


def _overlaps(frames: LazyArray) -> bool:
    """Say whether each of the first rows is the one before, moved on by a frame."""
    rows, width = min(frames.shape[0], OVERLAP_ROWS), frames.shape[1]
    marks = [hash(frame.tobytes()) for frame in islice(frames.pieces(3), rows * width)]
    grid = np.reshape(marks, (rows, width))
    moved = grid[1:, :-1] == grid[:-1, 1:]
    return moved.size > 1 and len(set(marks)) > 1 and bool(moved.all())


def each_environment(
    arrays: Mapping[str, LazyArray], steps: int, envs: int
) -> Iterator[dict[str, LazyArray]]:
    """Yield the arrays of each environment of a Stable-Baselines3 buffer."""
    written, full = (arrays.get(key) for key in ("pos", "full"))
    spans = [range(steps)]
    if written and full and not written.shape and not full.shape:  # a ring, written up to `pos`
        newest = min(int(written.load()), steps)
        spans = [range(newest, steps if full.load() else 0), range(newest)]
    with ExitStack() as stack:
        files = {
            key: _spooled(array, stack)
            for key, array in arrays.items()
            if array.shape[:2] == (steps, envs) and not key.startswith("next")
        }
        for env in range(envs):
            for span in filter(None, spans):
                places = [step * envs + env for step in span]
                yield {key: _rows_of(file, arrays[key], places) for key, file in files.items()}


def _spooled(array: LazyArray, stack: ExitStack) -> IO[bytes]:
    """An archive is read from its start, so picking from it would take a pass for each env."""
    require(not array.dtype.hasobject, "A buffer holds objects. Give numbers, one row a step.")
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.writelines(np.asarray(step).tobytes() for step in array.pieces(len(array.shape) - 1))
    return file


def _rows_of(file: IO[bytes], array: LazyArray, places: list[int]) -> LazyArray:
    shape = array.shape[2:]
    length = math.prod(shape) * array.dtype.itemsize

    def rows() -> Iterator[NDArray[Any]]:
        for place in places:
            file.seek(place * length)
            yield np.frombuffer(file.read(length), array.dtype).reshape(shape)

    return LazyArray.of_rows((len(places), *shape), array.dtype, rows)
