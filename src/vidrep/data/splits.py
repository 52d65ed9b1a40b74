"""Divide a dataset into training and held-out parts that share no moment."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, LABEL
from vidrep.data.dataset import Dataset

Spans = NDArray[np.int64]  # [n, 2]: first frame, and one past the last
SHARES = (0.7, 0.1, 0.2)  # training, validation and test, for probes
DEALS = 20  # tries at dealing out whole episodes
LEAST_STRETCH = 100  # frames without values, for an episode to count as labelled only in part
GAP_SHARE = 0.02  # of an episode that is split in time, left out between its parts


def episode_spans(dataset: Dataset) -> Spans:
    return np.stack([dataset.starts[:-1], dataset.starts[1:]], axis=1)


def frames_of(spans: Spans) -> NDArray[np.int64]:
    lengths = spans[:, 1] - spans[:, 0]
    firsts = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(spans[:, 0] - firsts, lengths) + np.arange(lengths.sum()))


def some_frames_of(spans: Spans, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw up to `count` frames, in order and without repeats, without listing them all."""
    edges = np.concatenate([[0], np.cumsum(spans[:, 1] - spans[:, 0])])
    places = np.sort(rng.choice(edges[-1], min(count, edges[-1]), replace=False, shuffle=False))
    owners = np.searchsorted(edges, places, side="right") - 1
    return np.asarray(spans[owners, 0] + places - edges[owners])


def known_runs(spans: Spans, known: NDArray[np.bool_]) -> tuple[Spans, NDArray[np.int64]]:
    """Return the unbroken runs of known rows within spans, and the span that each lies in."""
    runs = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    first = np.searchsorted(runs[:, 1], spans[:, 0], side="right")
    after = np.maximum(np.searchsorted(runs[:, 0], spans[:, 1]), first)
    owners = np.repeat(np.arange(len(spans)), after - first)
    met = runs[frames_of(np.stack([first, after], axis=1))]
    return np.clip(met, spans[owners, :1], spans[owners, 1:]), owners


def with_values(spans: Spans, known: NDArray[np.bool_], length: int = 1) -> Spans:
    """Narrow spans to their known rows, and the room that a window of `length` needs after them."""
    runs, owners = known_runs(spans, known)
    some = np.unique(owners)
    first, last = np.searchsorted(owners, some), np.searchsorted(owners, some, side="right") - 1
    return np.stack(
        [runs[first, 0], np.minimum(runs[last, 1] - 1 + length, spans[some, 1])], axis=1
    )


def at_least(spans: Spans, length: int, remedy: str) -> Spans:
    """Keep the spans of at least `length` frames, of which there must be some."""
    lengths = spans[:, 1] - spans[:, 0]
    require(
        lengths.max(initial=0) >= length,
        f"The episodes are too short: {length} frames are needed, and the longest has "
        f"{lengths.max(initial=0)}. {remedy}",
    )
    return np.asarray(spans[lengths >= length])


def split(spans: Spans, shares: Sequence[float], seed: int, length: int = 1) -> list[Spans]:
    """Divide episodes into parts, the first for training. Each holds a run of `length` frames.

    Whole episodes are dealt out where that leaves training half of the frames, and every other
    part a quarter of its share. Otherwise, as with one long video, each episode is cut in time,
    with a gap between its parts.
    """
    least = np.array([0.5, *np.divide(shares[1:], 4)]) * np.diff(spans).sum()
    rng = np.random.default_rng(seed)
    for _ in range(DEALS):
        by_episode = _by_episode(spans, shares, rng, length)
        if by_episode and all(least <= [np.diff(part).sum() for part in by_episode]):
            return by_episode
    parts = _in_time(spans, shares, length) or by_episode
    if not parts:
        raise VidrepError(
            f"Too little data to split into {len(shares)} parts of at least {length} frames: "
            f"{len(spans)} usable episode(s) with {np.diff(spans).sum()} frames in all. "
            "Add more episodes, or longer ones."
        )
    return parts


def hold_out(dataset: Dataset, seed: int) -> list[Spans]:
    """Divide a dataset 70/10/20. Pretraining can keep to the first part, so the rest is evidence.

    Stretches with actions, with state labels and with neither are dealt out apart, so that every
    part has its share of rare ones.
    """
    labels = [LABEL + name for name, label in dataset.labels.items() if label.kind == "state"]
    kinds = np.zeros(len(dataset.frames), np.int8)
    episodes = episode_spans(dataset)
    for bit, names in enumerate(([ACTION] if ACTION in dataset.types else [], labels)):
        if names:
            known = np.any([dataset.column(name).known for name in names], axis=0)
            stretches = with_values(episodes, known, length=2)
            own = episodes[dataset.episode_of(stretches[:, 0])]
            whole = np.diff(own) - np.diff(stretches) < LEAST_STRETCH
            kinds[frames_of(np.where(whole, own, stretches))] += 2**bit
    edges = np.union1d(dataset.starts, np.flatnonzero(np.diff(kinds)) + 1)
    spans, strata = np.stack([edges[:-1], edges[1:]], axis=1), kinds[edges[:-1]]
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


def _by_episode(
    spans: Spans, shares: Sequence[float], rng: np.random.Generator, length: int
) -> list[Spans]:
    long = spans[:, 1] - spans[:, 0] >= length
    shuffled = rng.permutation(spans[long])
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
