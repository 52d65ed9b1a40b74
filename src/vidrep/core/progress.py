"""Progress with time left, on standard error: a bar on a terminal, occasional lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

SECONDS_BETWEEN_LINES = 20.0
_QUIET = ContextVar("quiet", default=False)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def without_bars() -> Iterator[None]:
    """Show lines instead of bars, for work that shares the terminal with other work."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@contextmanager
def progress(title: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`."""
    if _QUIET.get() or not sys.stderr.isatty():
        yield _Lines(title, total, unit, done).advance
        return
    # Imported here, because every command starts with this module and few draw a bar.
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(unit),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        yield lambda amount=1, note="": bar.update(task, advance=amount, note=note)


class _Lines:
    def __init__(self, title: str, total: int, unit: str, done: int) -> None:
        self.title, self.total, self.unit, self.first, self.done = title, total, unit, done, done
        self.began = self.printed = time.monotonic()

    def advance(self, amount: int = 1, note: str = "") -> None:
        self.done += amount
        now = time.monotonic()
        if now - self.printed >= SECONDS_BETWEEN_LINES and self.done > self.first:
            self.printed = now
            left = (now - self.began) * max(self.total - self.done, 0) / (self.done - self.first)
            eta = timedelta(seconds=round(left))
            say(f"{self.title}: {self.done}/{self.total} {self.unit}, {eta} left. {note}".rstrip())
