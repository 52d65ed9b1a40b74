"""The one sampler: windows of frames that never cross an episode's end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, known_runs

BLOCK = 32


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

    With `by_episode`, each anchor is weighted by one over the length of its episode. For each gap
    in turn, every run of anchors takes a stretch of one axis, as long as its weight. Only the
    edges of blocks of runs are kept, so that millions of episodes need little memory.
    """

    def __init__(
        self, dataset: Dataset, spans: Spans, window: Window, by_episode: bool = False
    ) -> None:
        self.window = window
        runs = episodes = spans
        for name in window.columns:
            runs, owners = known_runs(runs, dataset.column(name).known)
            episodes = episodes[owners]
        needs = f" that starts with a known {' and '.join(window.columns)}" * bool(window.columns)
        require(
            (episodes[:, 1] - runs[:, 0]).max(initial=0) >= window.length,
            f"One part of {dataset.path} has no run of {window.length} frames{needs}. "
            f"Add more episodes. {window.remedy}",
        )
        self._runs, self._episodes, self._by_episode = runs, episodes, by_episode
        self._blocks = -(-len(runs) // BLOCK)
        every, lengths = np.arange(self._blocks), []
        for gap in range(window.gap[1], window.gap[0] - 1, -1):
            counts, weights = self._anchors_in(every, gap)
            lengths.append((counts * weights).sum(axis=1))
        self._anchors = int(counts.sum())
        self._edges = np.concatenate([[0], np.cumsum(lengths[::-1])])

    def _anchors_in(
        self, blocks: NDArray[np.int64], gaps: int | NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return [blocks, BLOCK]: how many anchors of each run have room, and their weight."""
        numbers = BLOCK * blocks[:, None] + np.arange(BLOCK)
        runs, episodes = (x.take(numbers, 0, mode="clip") for x in (self._runs, self._episodes))
        stops = np.minimum(runs[..., 1], episodes[..., 1] - (self.window.frames - 1) * gaps)
        counts = (stops - runs[..., 0]).clip(min=0) * (numbers < len(self._runs))
        return counts, 1 / np.diff(episodes)[..., 0] if self._by_episode else np.ones(counts.shape)

    def __len__(self) -> int:
        """The number of anchors."""
        return self._anchors

    def sample(
        self, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return frame numbers [window.frames, count] and gaps [count]."""
        choices = rng.integers(self.window.gap[1] - self.window.gap[0] + 1, size=count)
        gaps, first = self.window.gap[0] + choices, choices * self._blocks
        least, most = self._edges[first], self._edges[first + self._blocks]
        places = np.minimum(rng.uniform(least, most), np.nextafter(most, 0))
        blocks = np.searchsorted(self._edges, places, side="right") - 1
        counts, weights = self._anchors_in(blocks - first, gaps[:, None])
        ends = np.cumsum(counts * weights, axis=1)
        places = np.minimum(places - self._edges[blocks], np.nextafter(ends[:, -1], 0))
        own = np.arange(count), (ends <= places[:, None]).sum(axis=1)
        offsets = counts[own] - np.ceil((ends[own] - places) / weights[own]).astype(np.int64)
        anchors = self._runs[BLOCK * (blocks - first) + own[1], 0] + offsets.clip(min=0)
        frames = anchors + np.arange(self.window.frames)[:, None] * gaps
        return np.insert(frames, 1, anchors + 1, axis=0) if self.window.successor else frames, gaps
