"""The one sampler: windows of frames that never cross an episode's end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, known_runs


@dataclass(frozen=True)
class Window:
    """What an objective needs of one sample."""

    frames: int = 1
    """How many frames: the anchor at t, then t + k, t + 2k and so on."""
    gap: tuple[int, int] = (1, 1)
    """The least and greatest k, which is drawn uniformly."""
    columns: tuple[str, ...] = ()
    """`action`, `reward` or `label/NAME`, taken at the anchor. Anchors without them are skipped."""
    successor: bool = False
    """Also give the frame at t + 1, as the second."""
    chunk: int | None = None
    """Give the columns for this many steps from the anchor on, as [B, chunk, ...]. The last known
    row of an episode is repeated to fill them."""
    lead: int = 0
    """End each observation's history this many steps after its frame, as an inverse model needs."""

    def __post_init__(self) -> None:
        require(
            self.frames >= 1 and 1 <= self.gap[0] <= self.gap[1],
            f"A window of {self.frames} frames with a gap of {self.gap[0]} to {self.gap[1]} is "
            "impossible. Give at least one frame and a gap of at least 1.",
        )
        require(
            self.frames > 1 or not self.successor,
            "A window of one frame has no room for its successor. Give at least two frames.",
        )

    @property
    def length(self) -> int:
        """The frames that the widest window spans."""
        return (self.frames - 1) * self.gap[1] + 1

    @property
    def remedy(self) -> str:
        """How a user can make the window shorter, if there is a way."""
        return "Or lower the gap: --set gap=N, or --gap N in compare." if self.gap[1] > 1 else ""


def chunk_rows(
    spans: Spans, known: NDArray[np.bool_], rows: NDArray[np.int64], chunk: int
) -> NDArray[np.int64]:
    """Return [len(rows), chunk]. See `Window.chunk`."""
    ends = spans[np.searchsorted(spans[:, 0], rows, side="right") - 1, 1:]
    following = np.minimum(rows[:, None] + np.arange(chunk), ends - 1)
    return np.maximum.accumulate(following * known[following], axis=1)


class WindowSampler:
    """Draws the gap uniformly, and then uniformly one of the anchors that have room for it.

    With `by_episode`, each anchor is weighted by one over the length of its episode. Anchors are
    kept as runs, so memory follows the number of episodes, and not that of frames.
    """

    def __init__(
        self, dataset: Dataset, spans: Spans, window: Window, by_episode: bool = False
    ) -> None:
        self.window = window
        runs, owners = spans, np.arange(len(spans))
        for name in window.columns:
            runs, within = known_runs(runs, dataset.column(name).known)
            owners = owners[within]
        firsts, stops, ends = runs[:, 0], runs[:, 1], spans[owners, 1]
        needs = f" that starts with a known {' and '.join(window.columns)}" * bool(window.columns)
        require(
            (ends - firsts).max(initial=0) >= window.length,
            f"One part of {dataset.path} has no run of {window.length} frames{needs}. "
            f"Add more episodes. {window.remedy}",
        )
        weights = 1 / (ends - spans[owners, 0]) if by_episode else np.ones(len(runs))
        self._firsts, self._weights = firsts, weights
        # For each gap in turn, every run takes a stretch of one axis, as long as its weight.
        counts, kept = [], []
        for gap in range(window.gap[0], window.gap[1] + 1):
            fitting = np.minimum(stops, ends - (window.frames - 1) * gap) - firsts
            kept.append(np.flatnonzero(fitting > 0))
            counts.append(fitting[kept[-1]])
        self._anchors = int(counts[0].sum())
        self._runs, self._counts = np.concatenate(kept), np.concatenate(counts)
        self._edges = np.concatenate([[0], np.cumsum(self._counts * weights[self._runs])])
        self._gaps = np.cumsum([0, *map(len, kept)])

    def __len__(self) -> int:
        """The number of anchors."""
        return self._anchors

    def sample(
        self, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return frame numbers [window.frames, count] and gaps [count]."""
        choices = rng.integers(len(self._gaps) - 1, size=count)
        first, after = self._gaps[choices], self._gaps[choices + 1]
        places = rng.uniform(self._edges[first], self._edges[after])
        stretches = np.minimum(np.searchsorted(self._edges, places, side="right"), after) - 1
        runs = self._runs[stretches]
        offsets = ((places - self._edges[stretches]) / self._weights[runs]).astype(np.int64)
        anchors = self._firsts[runs] + np.minimum(offsets, self._counts[stretches] - 1)
        gaps = self.window.gap[0] + choices
        frames = anchors + np.arange(self.window.frames)[:, None] * gaps
        return np.insert(frames, 1, anchors + 1, axis=0) if self.window.successor else frames, gaps
