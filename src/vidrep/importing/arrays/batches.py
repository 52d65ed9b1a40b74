"""Arrays with two leading axes: episodes and their steps, or steps and parallel environments."""

import math
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.arrays.lazy import Arrays, LazyArray
from vidrep.importing.names import is_action
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.endings import FLAGS

OVERLAP_ROWS = 3
Runs = list[tuple[range, int]]  # the steps that follow each other in one environment


def is_time_first(name: str, frames: LazyArray, arrays: Arrays, settings: ImportSettings) -> bool:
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
    flags = {FLAGS[k]: a for k, a in arrays.items() if k in FLAGS and a.shape == (rows, width)}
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


def runs_of(arrays: Arrays, steps: int, envs: int) -> Runs:
    """A Stable-Baselines3 buffer is a ring, which is written up to `pos`."""
    written, full, spans = arrays.get("pos"), arrays.get("full"), [range(steps)]
    if written and full and not written.shape and not full.shape:
        newest = min(int(written.load()), steps)
        spans = [range(newest, steps if full.load() else 0), range(newest)]
    return [(span, env) for env in range(envs) for span in spans if span]


def run_after_run(frames: LazyArray, runs: Runs) -> LazyArray:
    """An archive is read from its start, so picking from it would take a pass for each env."""
    envs, shape = frames.shape[1], frames.shape[2:]
    length = math.prod(shape) * frames.dtype.itemsize

    def blocks() -> Iterator[NDArray[Any]]:
        with tempfile.TemporaryFile() as file:
            file.writelines(np.asarray(each).tobytes() for each in frames.pieces(len(shape)))
            for place in (step * envs + env for span, env in runs for step in span):
                file.seek(place * length)
                yield np.frombuffer(file.read(length), frames.dtype).reshape(1, *shape)

    return LazyArray.of_blocks((sum(len(span) for span, _ in runs), *shape), frames.dtype, blocks)
