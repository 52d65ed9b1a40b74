"""What can be measured of an encoder with nothing but frames."""

import numpy as np
import scipy.stats
import torch
from numpy.typing import NDArray
from torch.nn.functional import adaptive_avg_pool2d

from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans
from vidrep.evaluation.probe_frames import Encode, Indices, some_frames
from vidrep.nn.foreground.targets import KeptPixels

NEIGHBOURS = 5
COMPARED_SIDE = 64  # larger frames are shrunk to this before their pixels are compared
EPISODES, FRAMES_AN_END = 50, 5


def effective_rank(features: NDArray[np.float32]) -> float:
    """How many directions of [N, D] are in use: e to the entropy of its singular values."""
    spread = np.linalg.svdvals(features - features.mean(axis=0, dtype=np.float64))
    return float(np.exp(scipy.stats.entropy(spread))) if spread.any() else 0.0


def episode_accuracy(encode: Encode, spans: Spans, seed: int) -> dict[str, float] | None:
    """Match frames from the last thirds of episodes to the first thirds, by nearest neighbour.

    Whatever lasts through an episode and differs between episodes gives them away. That is often a
    distractor, but a level's layout does it too.
    """
    long = np.random.default_rng(seed).permutation(spans[spans[:, 1] - spans[:, 0] >= 4])[:EPISODES]
    if len(long) < 4:
        return None
    thirds = (long[:, 1] - long[:, 0]) // 3
    early, late = (
        encode(
            np.linspace(first, first + thirds - 1, FRAMES_AN_END, axis=1, dtype=np.int64).ravel()
        )
        for first in (long[:, 0], long[:, 1] - thirds)
    )
    found = _nearest(late, early, 1)[:, 0] // FRAMES_AN_END
    right = found == np.arange(len(late)) // FRAMES_AN_END
    return {"accuracy": float(right.mean()), "chance": 1 / len(long)}


def next_frame_transfer(
    encode: Encode,
    dataset: Dataset,
    parts: list[Spans],
    most: int,
    seed: int,
    kept: KeptPixels | None = None,
) -> float | None:
    """Predict a held-out frame's successor by those of its neighbours in training, and give R².

    State recurs across episodes and decides what comes next, so neighbours that share it predict
    well. Neighbours that share only an episode's distractors do not. With `kept`, only the
    pixels that recordings share are compared, or large distractors would decide the score.
    """
    everything = np.ones(len(dataset.frames), bool)
    bank, queries = some_frames([parts[0] - (0, 1), parts[2] - (0, 1)], everything, most, seed)
    if len(bank) < NEIGHBOURS or not len(queries):
        return None
    nearest = _nearest(encode(queries), encode(bank), NEIGHBOURS)
    known, truth = (_small_pixels(dataset, each + 1, kept) for each in (bank, queries))
    missed = sum(
        float(np.square(known[rows].mean(axis=0) - frame).sum())
        for rows, frame in zip(nearest, truth, strict=True)
    )
    total = float(np.square(truth - known.mean(axis=0)).sum())
    return 1 - missed / total if total else None


def _nearest(queries: NDArray[np.float32], bank: NDArray[np.float32], count: int) -> Indices:
    distances = torch.cdist(torch.from_numpy(queries), torch.from_numpy(bank))
    return distances.topk(count, largest=False).indices.numpy()


def _small_pixels(
    dataset: Dataset, frames: Indices, kept: KeptPixels | None
) -> NDArray[np.float32]:
    size = tuple(min(side, COMPARED_SIDE) for side in dataset.frame_shape[:2])
    batches = (
        torch.from_numpy(dataset.frames[frames[start : start + 32]])
        for start in range(0, len(frames), 32)
    )
    batches = ((kept(x) if kept else x.float()).permute(0, 3, 1, 2) for x in batches)
    return torch.cat([adaptive_avg_pool2d(x, size).flatten(1) for x in batches]).numpy()  # type: ignore[arg-type]
