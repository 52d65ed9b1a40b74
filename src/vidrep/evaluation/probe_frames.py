"""Which frames a probe is trained, validated and tested on."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.columns import LABEL
from vidrep.data.dataset import Dataset
from vidrep.data.splits import at_least, episode_spans, frames_of, split, with_values

SHARES = (0.7, 0.1, 0.2)
SHORTEST_EPISODE = 65  # under the paper's protocol
Frames = NDArray[np.int64]


def choose_frames(dataset: Dataset, most: int, as_published: bool, seed: int) -> list[Frames]:
    def labelled(kind: str) -> list[NDArray[np.bool_]]:
        names = [name for name, label in dataset.labels.items() if label.kind == kind]
        return [dataset.column(LABEL + name).known for name in names]

    # Diamonds label every episode, which must not crowd out the few that have state labels.
    known = np.any(labelled("state") or labelled("distractor"), axis=0)
    spans = with_values(episode_spans(dataset), known)
    if as_published:
        spans = at_least(spans, SHORTEST_EPISODE, "Use --protocol converged.")
    parts = [part[known[part]] for part in map(frames_of, split(spans, SHARES, seed))]
    share, rng = min(1, most / sum(map(len, parts))), np.random.default_rng(seed)
    frames = [np.sort(rng.permutation(part)[: round(share * len(part))]) for part in parts]
    if as_published:
        seen = set(_hashes(dataset, np.concatenate(frames[:2])))
        frames[2] = frames[2][[each not in seen for each in _hashes(dataset, frames[2])]]
    require(
        min(map(len, frames)) > 0,
        f"{dataset.path} has too few different labelled frames to split in three. Label more, "
        "spread over the recording.",
    )
    return frames


def episode_weights(dataset: Dataset, frames: Frames) -> NDArray[np.float64]:
    """Weigh frames so that every episode is sampled as often."""
    episodes = np.searchsorted(dataset.starts, frames, side="right")
    return 1 / np.bincount(episodes)[episodes]


def _hashes(dataset: Dataset, frames: Frames) -> list[bytes]:
    return [
        hashlib.sha256(frame.data).digest()
        for start in range(0, len(frames), 256)
        for frame in dataset.frames[frames[start : start + 256]]
    ]
