"""The one sampler: windows of frames that never cross an episode's end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, frames_of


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


class WindowSampler:
    """Draws the gap uniformly, and then uniformly one of the anchors that have room for it.

    With `by_episode`, each anchor is weighted by one over the length of its episode.
    """

    def __init__(
        self, dataset: Dataset, spans: Spans, window: Window, by_episode: bool = False
    ) -> None:
        self.window = window
        anchors = frames_of(spans)
        lengths = spans[:, 1] - spans[:, 0]
        room, weights = (
            np.repeat(spans[:, 1], lengths) - anchors - 1,
            np.repeat(1 / lengths, lengths),
        )
        for name in window.columns:
            known = dataset.column(name).known[anchors]
            anchors, room, weights = anchors[known], room[known], weights[known]
        # With the roomiest anchors first, those that fit any one gap are a prefix.
        order = np.argsort(-room, kind="stable")
        self._anchors = anchors[order]
        self._cumulative = np.cumsum(weights[order]) if by_episode else None
        reach = (window.frames - 1) * np.arange(window.gap[0], window.gap[1] + 1)
        self._counts = np.searchsorted(-room[order], -reach, side="right")
        needs = f" that starts with a known {' and '.join(window.columns)}" * bool(window.columns)
        require(
            self._counts[-1] > 0,
            f"One part of {dataset.path} has no run of {window.length} frames{needs}. "
            f"Add more episodes. {window.remedy}",
        )

    def __len__(self) -> int:
        """The number of anchors."""
        return int(self._counts[0])

    def sample(
        self, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return frame numbers [window.frames, count] and gaps [count]."""
        choices = rng.integers(len(self._counts), size=count)
        if self._cumulative is None:
            places = rng.integers(self._counts[choices])
        else:
            totals = self._cumulative[self._counts[choices] - 1]
            places = np.searchsorted(self._cumulative, rng.random(count) * totals)
        anchors = self._anchors[places]
        gaps = self.window.gap[0] + choices
        frames = anchors + np.arange(self.window.frames)[:, None] * gaps
        return np.insert(frames, 1, anchors + 1, axis=0) if self.window.successor else frames, gaps
