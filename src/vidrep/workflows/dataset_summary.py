"""What a dataset holds."""

from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np

from vidrep.core.contents import own_paths
from vidrep.data.columns import ACTION, GUESS, LABEL, REWARD
from vidrep.data.dataset import Dataset
from vidrep.data.splits import episode_spans, with_values
from vidrep.evaluation.bookkeeping import bookkeeping_labels


class ColumnSummary(TypedDict):
    episodes: int
    discrete: bool
    shape: list[int]
    names: list[str] | None


class LabelSummary(TypedDict):
    kind: str
    discrete: bool


class DatasetSummary(TypedDict):
    kind: str
    path: str
    episodes: int
    frames: int
    frame_shape: list[int]
    cameras: dict[str, list[int]]
    inputs: dict[str, int]
    rate: float | None
    components: dict[str, list[dict[str, Any]]]
    episode_length: dict[str, float]
    actions: ColumnSummary | None
    guessed_actions: ColumnSummary | None
    rewards: ColumnSummary | None
    labels: dict[str, LabelSummary]
    bookkeeping: list[str]
    """The labels that are only a log's clocks, counters and marks of episodes."""
    noise: list[str]
    origin: dict[str, object]
    bytes: int
    fingerprint: str


def summarise(dataset: Dataset) -> DatasetSummary:
    lengths = np.diff(dataset.starts)
    return {
        "kind": "dataset",
        "path": str(dataset.path),
        "episodes": len(lengths),
        "frames": int(lengths.sum()),
        "frame_shape": list(dataset.frame_shape),
        "cameras": {name: list(each.shape) for name, each in dataset.cameras.items()},
        "inputs": dataset.inputs,
        "rate": dataset.rate,
        "components": {name: list(map(asdict, own)) for name, own in dataset.components.items()},
        "episode_length": {
            "least": int(lengths.min()),
            "median": float(np.median(lengths)),
            "greatest": int(lengths.max()),
        },
        "actions": _column(dataset, ACTION),
        "guessed_actions": _column(dataset, GUESS),
        "rewards": _column(dataset, REWARD),
        "labels": {
            name: {"kind": label.kind, "discrete": dataset.types[LABEL + name].discrete}
            for name, label in dataset.labels.items()
        },
        "bookkeeping": sorted(bookkeeping_labels(dataset)),
        "noise": dataset.noise,
        "origin": dataset.origin,
        "bytes": sum(path.stat().st_size for path in own_paths(dataset.path)),
        "fingerprint": dataset.fingerprint,
    }


def _column(dataset: Dataset, name: str) -> ColumnSummary | None:
    if name not in dataset.types:
        return None
    column = dataset.column(name)
    return {
        "episodes": len(with_values(episode_spans(dataset), column.known)),
        "discrete": column.type.discrete,
        "shape": list(column.type.shape),
        "names": None if column.type.names is None else list(column.type.names),
    }
