"""What a dataset holds."""

from typing import Any

import numpy as np

from vidrep.core.contents import own_files
from vidrep.data.columns import ACTION, LABEL, REWARD
from vidrep.data.dataset import Dataset
from vidrep.data.splits import episode_spans, with_values


def summarise(dataset: Dataset) -> dict[str, Any]:
    lengths = np.diff(dataset.starts)
    return {
        "kind": "dataset",
        "path": str(dataset.path),
        "episodes": len(lengths),
        "frames": int(lengths.sum()),
        "frame_shape": list(dataset.frame_shape),
        "episode_length": {
            "least": int(lengths.min()),
            "median": float(np.median(lengths)),
            "greatest": int(lengths.max()),
        },
        "actions": _column(dataset, ACTION),
        "rewards": _column(dataset, REWARD),
        "labels": {
            name: {"kind": label.kind, "discrete": dataset.types[LABEL + name].discrete}
            for name, label in dataset.labels.items()
        },
        "noise": dataset.noise,
        "origin": dataset.origin,
        "bytes": sum(path.stat().st_size for path in own_files(dataset.path, "dataset")),
        "fingerprint": dataset.fingerprint,
    }


def _column(dataset: Dataset, name: str) -> dict[str, Any] | None:
    if name not in dataset.types:
        return None
    column = dataset.column(name)
    return {
        "episodes": len(with_values(episode_spans(dataset), column.known)),
        "discrete": column.type.discrete,
        "shape": list(column.type.shape),
        "names": column.type.names and list(column.type.names),
    }
