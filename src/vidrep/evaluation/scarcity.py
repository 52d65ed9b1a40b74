"""Make the most of a few labelled episodes: cross-validate them, and find what to label next."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.data.columns import SOURCE
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, episode_spans, some_frames_of, with_values
from vidrep.evaluation.probe_frames import Encode, Indices

FOLDS = 5
FEWEST, MOST = 4, 50  # labelled episodes, for cross-validation
CANDIDATES, FRAMES_EACH, SUGGESTED = 200, 16, 5


def scarce_episodes(dataset: Dataset, known: NDArray[np.bool_]) -> Spans | None:
    """Return the episodes with known rows, if they are so few that each should be tested."""
    spans = with_values(episode_spans(dataset), known, 2)
    return spans if FEWEST <= len(spans) <= MOST else None


def folds(count: int) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Yield which of `count` episodes train, validate and test. Every seed has the same folds."""
    for test in np.array_split(np.arange(count), min(FOLDS, count)):
        rest = np.roll(np.arange(count), -test[0])[len(test) :]
        checked = max(1, len(rest) // 5)
        yield rest[checked:], rest[:checked], test


def least_covered(encode: Encode, dataset: Dataset, known: NDArray[np.bool_]) -> list[str]:
    """Name the unlabelled episodes whose frames lie farthest from any labelled one."""
    rng, spans = np.random.default_rng(0), episode_spans(dataset)
    labelled = np.unique(dataset.episode_of(np.flatnonzero(known)))
    others = rng.permutation(np.setdiff1d(np.arange(len(spans)), labelled))[:CANDIDATES]
    if not len(others):
        return []
    frames = np.linspace(spans[others, 0], spans[others, 1] - 1, FRAMES_EACH, axis=1, dtype=int)
    vectors = torch.from_numpy(encode(frames.ravel()))
    seen = encode(some_frames_of(spans[labelled], CANDIDATES * FRAMES_EACH, rng))
    distances, chosen = torch.cdist(vectors, torch.from_numpy(seen)).amin(dim=1), list[int]()
    for _ in range(min(SUGGESTED, len(others))):
        means = distances.view(-1, FRAMES_EACH).mean(dim=1)
        means[chosen] = -1
        chosen.append(int(means.argmax()))
        added = vectors.unflatten(0, (-1, FRAMES_EACH))[chosen[-1]]
        distances = distances.minimum(torch.cdist(vectors, added).amin(dim=1))
    return [_name(dataset, int(number)) for number in others[chosen]]


def _name(dataset: Dataset, episode: int) -> str:
    if SOURCE not in dataset.types:
        return f"episode {episode}"
    column = dataset.column(SOURCE)
    return (
        f"episode {episode} ({(column.type.names or ())[column.values[dataset.starts[episode]]]})"
    )
