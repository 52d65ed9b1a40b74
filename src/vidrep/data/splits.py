"""Divide a dataset into training and held-out parts that share no moment."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, LABEL
from vidrep.data.dataset import Dataset

Spans = NDArray[np.int64]  # [n, 2]: first frame, and one past the last
SHARES = (0.7, 0.1, 0.2)  # training, validation and test, for probes
GAP_SHARE = 0.02  # of an episode that is split in time, left out between its parts


def episode_spans(dataset: Dataset) -> Spans:
    return np.stack([dataset.starts[:-1], dataset.starts[1:]], axis=1)


def frames_of(spans: Spans) -> NDArray[np.int64]:
    lengths = spans[:, 1] - spans[:, 0]
    firsts = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(spans[:, 0] - firsts, lengths) + np.arange(lengths.sum()))


def with_values(spans: Spans, known: NDArray[np.bool_]) -> Spans:
    """Keep the spans in which some row is known."""
    counts = np.concatenate([[0], np.cumsum(known)])
    return np.asarray(spans[counts[spans[:, 1]] > counts[spans[:, 0]]])


def at_least(spans: Spans, length: int, remedy: str) -> Spans:
    """Keep the spans of at least `length` frames, of which there must be some."""
    lengths = spans[:, 1] - spans[:, 0]
    require(
        lengths.max() >= length,
        f"The episodes are too short: {length} frames are needed, and the longest has "
        f"{lengths.max()}. {remedy}",
    )
    return np.asarray(spans[lengths >= length])


def split(spans: Spans, shares: Sequence[float], seed: int, length: int = 1) -> list[Spans]:
    """Divide episodes into parts, the first for training. Each holds a run of `length` frames.

    Whole episodes are dealt out where that leaves training at least half of the frames. Otherwise,
    as with one long video, each episode is cut in time, with a gap between its parts.
    """
    by_episode = _by_episode(spans, shares, seed, length)
    if by_episode and 2 * len(frames_of(by_episode[0])) >= len(frames_of(spans)):
        return by_episode
    parts = _in_time(spans, shares, length) or by_episode
    if not parts:
        raise VidrepError(
            f"Too little data to split into {len(shares)} parts of at least {length} frames: "
            f"{len(spans)} usable episode(s) with {len(frames_of(spans))} frames in all. "
            "Add more episodes, or longer ones."
        )
    return parts


def hold_out(dataset: Dataset, seed: int) -> list[Spans]:
    """Divide a dataset 70/10/20. Pretraining can leave the last part unseen, for evidence.

    Episodes with actions, with state labels and with neither are dealt out apart, so that every
    part has its share of rare ones.
    """
    spans = episode_spans(dataset)
    labels = [LABEL + name for name, label in dataset.labels.items() if label.kind == "state"]
    strata = np.zeros(len(spans), np.int64)
    for names in ([ACTION] if ACTION in dataset.types else [], labels):
        strata *= 2
        if names:
            known = np.any([dataset.column(name).known for name in names], axis=0)
            strata += np.isin(spans[:, 0], with_values(spans, known)[:, 0])
    dealt = []
    for stratum in np.unique(strata):
        own = spans[strata == stratum]
        try:
            dealt.append(split(own, SHARES, seed, length=2))
        except VidrepError:
            dealt.append([own, own[:0], own[:0]])
    parts = [np.concatenate(part) for part in zip(*dealt, strict=True)]
    require(len(parts[2]), f"{dataset.path} is too small to hold frames out. Add more episodes.")
    return [part[np.argsort(part[:, 0])] for part in parts]


def _by_episode(spans: Spans, shares: Sequence[float], seed: int, length: int) -> list[Spans]:
    long = spans[:, 1] - spans[:, 0] >= length
    shuffled = np.random.default_rng(seed).permutation(spans[long])
    held_out = [max(1, round(share * len(shuffled))) for share in shares[1:]]
    training = len(shuffled) - sum(held_out)
    if training < 1:
        return []
    parts = np.split(shuffled, np.cumsum([training, *held_out[:-1]]))
    # Episodes too short for the widest window still serve the narrower ones.
    parts[0] = np.concatenate([parts[0], spans[~long]])
    return [part[np.argsort(part[:, 0])] for part in parts]


def _in_time(spans: Spans, shares: Sequence[float], length: int) -> list[Spans]:
    parts: list[list[tuple[int, int]]] = [[] for _ in shares]
    for start, stop in spans.tolist():
        gap = max(length, round(GAP_SHARE * (stop - start)))
        usable = stop - start - gap * (len(shares) - 1)
        held_out = [max(length, round(share * usable)) for share in shares[1:]]
        sizes = [usable - sum(held_out), *held_out]
        if sizes[0] < sum(held_out):
            parts[0].append((start, stop))
            continue
        for part, size in zip(parts, sizes, strict=True):
            part.append((start, start + size))
            start += size + gap
    return [np.array(part, np.int64) for part in parts] if all(parts) else []
