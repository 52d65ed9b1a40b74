"""Which steps an agent was trained on, in a form that holds in copies of their dataset."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.splits import Spans, episode_spans, frames_of

FEWEST_CHANGES = 2  # of the action, for an episode to be known by them
MOST_SHARED = 0.05  # of the episodes; if more have another's actions, a new one may as well


def trained_steps(dataset: Dataset, spec: ObservationSpec, held_out: Spans) -> dict[str, int]:
    """Return, by each name of a demonstration, how many of its steps precede any held out."""
    spans, found = episode_spans(dataset), dict[str, int]()
    counts, cut = np.diff(spans)[:, 0], dataset.episode_of(held_out[:, 0])
    counts[cut] = held_out[:, 0] - spans[cut, 0]
    shown = (counts > 0) & (spans[:, 0] < dataset.practice_start)
    named = _names(dataset, spec, spans[shown])
    taken = [names[1] for names in named if names[1:]]
    telling = len(set(taken)) >= (1 - MOST_SHARED) * len(taken)
    for names, count in zip(named, counts[shown].tolist(), strict=True):
        found |= {
            name: max(found.get(name, 0), count) for name in (names if telling else names[:1])
        }
    return found


def untrained_steps(
    dataset: Dataset, spec: ObservationSpec, trained: Mapping[str, int]
) -> NDArray[np.int64]:
    spans = episode_spans(dataset)
    for span, names in zip(spans, _names(dataset, spec, spans), strict=True) if trained else ():
        span[0] = min(span[0] + max(trained.get(name, 0) for name in names), span[1])
    return frames_of(spans)


def _names(dataset: Dataset, spec: ObservationSpec, spans: Spans) -> list[list[str]]:
    """What is read at three steps names an episode, and so do its actions, whatever the pixels.

    The actions name it also without the last of them, which an export to LeRobot costs.
    """
    source, actions = Observations(dataset, replace(spec, history=1)), dataset.column(ACTION)
    names = []
    for start, stop in spans.tolist():
        read = source[np.linspace(start, stop - 1, 3, dtype=np.int64)]
        seen = b"".join(x.tobytes() if n in spec.cameras else _plain(x) for n, x in read.items())
        own, taken = [b"%d" % (stop - start) + seen], actions.values[start:stop]
        changes = np.diff(taken.reshape(len(taken), -1)[:-1], axis=0).any(axis=1).sum()
        if changes >= FEWEST_CHANGES:
            own += [_plain(taken[:-1]), _plain(taken[:-2])]
        names.append([sha256(each).hexdigest()[:12] for each in own])
    return names


def _plain(rows: NDArray[np.generic]) -> bytes:
    """Another dataset may have the components in another order."""
    return np.sort(rows.reshape(len(rows), -1).astype("<f4"), axis=1).tobytes()
