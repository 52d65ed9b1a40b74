"""Which labels an encoder was trained on, in a form that holds in copies of their dataset."""

import math
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256

import numpy as np

from vidrep.data.columns import LABEL
from vidrep.data.dataset import Dataset
from vidrep.data.splits import GAP_SHARE, Spans, episode_spans


def labels_used(dataset: Dataset, spans: Spans) -> dict[str, int]:
    """Return, by a hash of each episode's labels, how many of its frames `spans` reach."""
    names, used = _names(dataset), dict[str, int]()
    for number, stop in zip(dataset.episode_of(spans[:, 0]), spans[:, 1], strict=True):
        used[names[number]] = max(used.get(names[number], 0), int(stop - dataset.starts[number]))
    return used


def unused_spans(dataset: Dataset, used: Mapping[str, int]) -> Spans:
    """Return what is left of the episodes, a little apart from what was used."""
    spans = episode_spans(dataset)
    for span, name in zip(spans, _names(dataset), strict=True):
        if name in used:
            span[0] += used[name] + math.ceil(GAP_SHARE * (span[1] - span[0]))
    return np.asarray(spans[spans[:, 0] < spans[:, 1]])


def _names(dataset: Dataset) -> list[str]:
    """Labels name an episode at any size of frame. If they repeat, its first frame counts too."""
    state = sorted(name for name, label in dataset.labels.items() if label.kind == "state")
    columns, spans = [dataset.column(LABEL + n).values for n in state], episode_spans(dataset)
    hashes = [sha256(b"".join(x[start:stop].tobytes() for x in columns)) for start, stop in spans]
    counts = Counter(each.digest() for each in hashes)
    for each, start in zip(hashes, spans[:, 0].tolist(), strict=True):
        if counts[each.digest()] > 1:
            each.update(dataset.frames[start].tobytes())
    return [each.hexdigest()[:12] for each in hashes]
