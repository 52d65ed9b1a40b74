"""Leave pauses out of cloning, unless something that can be seen ends them.

A demonstrator who hesitates gives many examples of staying put, and one of setting off, all from
the same observation. A policy that copied them would stay put for ever.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core import ranks
from vidrep.core.progress import say
from vidrep.data.columns import ACTION, INPUT
from vidrep.data.components import Components
from vidrep.data.splits import known_runs
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.imitation.stages import Stages
from vidrep.imitation.vectors import has_vectors
from vidrep.nn.coding import Coordinates
from vidrep.nn.encoder import Encoder
from vidrep.nn.features import encode_frames
from vidrep.nn.sliding import VECTORS
from vidrep.noise.spec import Noise

SHORTEST = 10  # steps
STEADY = 0.1  # of the change in a usual step, for an action
STILL = 0.5  # the same, for an observation, which has noise of its own
SLACK = 3.0  # times the noise within a pause
USUAL_STEPS = 256


def without_pauses(stages: Stages, data: Demonstrations, encoder: Encoder) -> Demonstrations:
    """The encoder need not be trained: it only has to tell whether anything changes."""
    dataset, paused = data.dataset, []

    def read(frames: Rows) -> list[NDArray[Any]]:
        found = [
            dataset.column(INPUT + VECTORS).values[frames]
            if has_vectors(dataset)
            else encode_frames(encoder.eval(), dataset, frames, Noise(), 0)
        ]
        for name in (INPUT + each for each in stages.observation.inputs):
            found.append(
                _coordinates(dataset.column(name).values[frames], dataset.components[name])
            )
        return found

    if held := _held_actions(data):
        some = data.learnt[:: -(-len(data.learnt) // USUAL_STEPS)]
        usual = [_usual(b - a) for a, b in zip(read(some), read(some + 1), strict=True)]
        ends = np.cumsum([len(each) for each in held])
        seen = (np.split(each, ends[:-1]) for each in read(np.concatenate(held)))
        for frames, *parts in zip(held, *seen, strict=True):
            if (length := min(map(_still_steps, parts, usual))) >= SHORTEST:
                paused.append(frames[-length - 1 : -1])
    if not (paused := ranks.agreed(paused)):
        return data
    pauses = f"{len(paused):,} pause{'s' * (len(paused) > 1)}"
    say(f"Not copied: {pauses}, {sum(map(len, paused)):,} steps in all.")
    return replace(data, paused=np.concatenate(paused))


def _coordinates(values: NDArray[Any], components: Components) -> NDArray[Any]:
    return np.asarray(Coordinates(components)(torch.tensor(values)))


def _held_actions(data: Demonstrations) -> list[Rows]:
    """Return the frames of each long run of one action, and then that from which it changes."""
    known, values = data.actions.known, data.actions.values.reshape(len(data.actions.known), -1)
    if not data.actions.type.discrete:
        values = _coordinates(values, data.dataset.components[ACTION])
        values = values / (values[data.learnt].std(axis=0) + 1e-12)
    changes = np.diff(values, axis=0, append=values[-1:])
    if data.actions.type.discrete:
        changes = (changes != 0) * 1.0
    paired, found = known & np.roll(known, -1), []
    steady = paired & (np.linalg.norm(changes, axis=1) <= STEADY * _usual(changes[paired]))
    runs, owners = known_runs(data.spans, steady)
    long = (np.diff(runs)[:, 0] >= SHORTEST) & (runs[:, 1] + 1 < data.spans[owners, 1])
    for start, last in runs[long & paired[runs[:, 1].clip(max=len(known) - 1)]]:
        # It may set off gently, in steps that are each too small to count as a change.
        run = values[start : last + 1]
        away = np.linalg.norm(run - np.median(run, axis=0), axis=1)
        found.append(start + np.arange(np.flatnonzero(away <= SLACK * np.median(away))[-1] + 2))
    return found


def _still_steps(seen: NDArray[Any], usual: float) -> int:
    """Return how many of the steps before the last look as that does."""
    noise = np.median(np.linalg.norm(np.diff(seen, axis=0), axis=1))
    alike = np.linalg.norm(seen[:-1] - seen[-1], axis=1) <= SLACK * noise + 1e-3 * usual
    return int(np.cumprod(alike[::-1]).sum()) if noise <= STILL * usual else 0


def _usual(changes: NDArray[Any]) -> float:
    """The mean size, weighted by the size, so that any number of still steps leaves it alone."""
    sizes = np.linalg.norm(changes, axis=1)
    return float(np.square(sizes).sum() / (sizes.sum() + 1e-12))
