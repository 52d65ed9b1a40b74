"""Time things in turn, so that a slow spell of the machine falls on all of them."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Row = tuple[str, str, str, str, str]


def alternate(*works: Callable[[], object], rounds: int, warm: bool = True) -> list[float]:
    """Return the median seconds of each."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + warm):
        for work, own in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            own.append(time.perf_counter() - began)
    return [statistics.median(own[warm:]) for own in times]


@contextmanager
def one_core() -> Iterator[None]:
    """Keep this thread, and those that it starts, on one core where the system allows it."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
