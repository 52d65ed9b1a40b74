"""Which frames a probe is trained, validated and tested on."""

import hashlib
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.folders import is_finished, read_manifest
from vidrep.core.progress import say
from vidrep.data.columns import LABEL, Label
from vidrep.data.dataset import Dataset
from vidrep.data.label_use import labels_used, unused_spans
from vidrep.data.splits import (
    SHARES,
    Spans,
    at_least,
    episode_spans,
    frames_of,
    known_runs,
    split,
    with_values,
)
from vidrep.data.windows import Window
from vidrep.nn.encoder import FrameEncoder
from vidrep.training.batches import Sampling, divided

SHORTEST_EPISODE = 65  # under the paper's protocol
Indices = NDArray[np.int64]  # the numbers of frames in a dataset
Encode = Callable[[Indices], NDArray[np.float32]]


def labels_learnt(encoder: FrameEncoder, dataset: Dataset) -> Mapping[str, int]:
    """Formats 1 and 2 did not record them, but their own dataset can be divided again."""
    if encoder.labels_used or not (encoder.run and is_finished(encoder.run)):
        return encoder.labels_used
    manifest = read_manifest(encoder.run, "run")
    every = [LABEL + name for name, label in dataset.labels.items() if label.kind == "state"]
    columns = manifest.get("columns", every if manifest["objective"] == "supervised" else [])
    if manifest["dataset"] != dataset.fingerprint or not set(columns) & set(every):
        return {}
    given = manifest["settings"]
    sampling = Sampling(
        validation_share=given["validation_share"],
        shortest_episode=given["shortest_episode"],
        hold_out=bool(given.get("hold_out")),
    )
    window = Window(columns=tuple(columns))
    return labels_used(dataset, divided(dataset, window, sampling, given["seed"])[0])


def choose_frames(
    dataset: Dataset, most: int, as_published: bool, seed: int, used: Mapping[str, int]
) -> list[Indices]:
    """The test frames are none of those whose labels the encoder `used`."""
    known = labelled_frames(dataset, dataset.labels)
    spans = with_values(episode_spans(dataset), known)
    if as_published:
        spans = at_least(spans, SHORTEST_EPISODE, "Use --protocol converged.")
    parts = split(spans, SHARES, seed)
    if used and not (fresh := _unused_frames(dataset, used))[frames_of(parts[2])].all():
        parts = [
            *split(known_runs(spans, ~fresh)[0], (7 / 8, 1 / 8), seed),
            known_runs(spans, fresh)[0],
        ]
        require(
            len(parts[2]),
            f"The encoder was trained on all the labels of {dataset.path}. Probe other episodes.",
        )
        say("The encoder was trained on some of these labels, so it is tested on the others alone.")
    frames = some_frames(parts, known, most, seed)
    if as_published:
        seen = set(_hashes(dataset, np.concatenate(frames[:2])))
        frames[2] = frames[2][[each not in seen for each in _hashes(dataset, frames[2])]]
    require(
        min(map(len, frames)) > 0,
        f"{dataset.path} has too few different labelled frames to split in three. Label more, "
        "spread over the recording.",
    )
    return frames


def _unused_frames(dataset: Dataset, used: Mapping[str, int]) -> NDArray[np.bool_]:
    unused = np.zeros(len(dataset.frames), bool)
    unused[frames_of(unused_spans(dataset, used))] = True
    return unused


def labelled_frames(dataset: Dataset, labels: Mapping[str, Label]) -> NDArray[np.bool_]:
    def labelled(kind: str) -> list[NDArray[np.bool_]]:
        names = [name for name, label in labels.items() if label.kind == kind]
        return [dataset.column(LABEL + name).known for name in names]

    # Diamonds label every episode, which must not crowd out the few that have state labels.
    return np.asarray(np.any(labelled("state") or labelled("distractor"), axis=0))


def some_frames(
    parts: list[Spans], usable: NDArray[np.bool_], most: int, seed: int
) -> list[Indices]:
    """Draw usable frames from each part, `most` in all, in proportion to what it has."""
    frames = [part[usable[part]] for part in map(frames_of, parts)]
    share, rng = most / max(most, sum(map(len, frames))), np.random.default_rng(seed)
    return [np.sort(rng.permutation(part)[: round(share * len(part))]) for part in frames]


def episode_weights(dataset: Dataset, frames: Indices) -> NDArray[np.float64]:
    """Weigh frames so that every episode is sampled as often."""
    episodes = dataset.episode_of(frames)
    return 1 / np.bincount(episodes)[episodes]


def _hashes(dataset: Dataset, frames: Indices) -> list[bytes]:
    return [
        hashlib.sha256(frame.data).digest()
        for start in range(0, len(frames), 256)
        for frame in dataset.frames[frames[start : start + 256]]
    ]
