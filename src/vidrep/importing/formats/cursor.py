"""Pick items by position from a file that is best read from front to back."""

from collections.abc import Callable, Generator
from typing import Generic, TypeVar

T = TypeVar("T")


class Cursor(Generic[T]):
    """`open_at(position)` yields rising positions with their items, from there or a little before.

    It is called again only to go back, or further ahead than `reach`.
    """

    def __init__(
        self, open_at: Callable[[float], Generator[tuple[float, T], None, None]], reach: float
    ) -> None:
        self._open_at, self._reach = open_at, reach
        self._items: Generator[tuple[float, T], None, None] | None = None
        self._current: tuple[float, T] | None = None

    def at(self, position: float, tolerance: float) -> T | None:
        """Return the first item within `tolerance` of a position, if there is one."""
        current, self._current = self._current, None  # so that an error leads to a new start
        if not self._items or not current or not -tolerance <= position - current[0] <= self._reach:
            self.close()
            self._items = self._open_at(position)
            current = next(self._items, None)
        while current and current[0] < position - tolerance:
            current = next(self._items, None)
        self._current = current
        return current[1] if current and current[0] <= position + tolerance else None

    def close(self) -> None:
        if self._items:
            self._items.close()
