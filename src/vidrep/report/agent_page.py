"""The page of `vidrep evaluate`. Its plots are SVG, so that users' names stay text."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.data.observations import Arrays
from vidrep.data.pictures import to_image
from vidrep.evaluation.response import lit, response_map
from vidrep.evidence.gathering import Gathered
from vidrep.evidence.trial import Rows, Trial, Values
from vidrep.report.html import write_page

STRIP, LOOKED_AT, PATCHES = 8, 5, 8
WORST, WORST_TRACES, LONGEST_TRACE = 6, 3, 300
WIDTH, HEIGHT = 420, 80


class Trace(NamedTuple):
    name: str
    paths: list[str]
    """In SVG's notation, one for each line."""
    low: str
    high: str


def write_agent_page(path: Path, agent: Path, found: Gathered) -> None:
    trial, evidence = found.trial, found.evidence
    offsets = evidence.offsets
    write_page(
        path,
        "agent",
        **found.evaluation,
        agent=agent.resolve().name,
        data=trial.dataset.path.resolve().name,
        policy=trial.policy,
        discrete=trial.discrete,
        replay=_replay(found),
        looks={name: _looks(found, name) for name in trial.policy.observation.cameras},
        shown=evidence.shown,
        offsets=offsets,
        worst=[_episode(found, each["episode"]) | dict(each) for each in evidence.episodes[:WORST]],
        size=(WIDTH, HEIGHT),
    )


def _replay(found: Gathered) -> dict[str, Any]:
    """Draw the longest stretch of scored steps, with the agent planning as often as it would."""
    trial, scored, execute = found.trial, found.scored, found.trial.policy.execute
    breaks = np.flatnonzero(np.diff(scored) != 1) + 1
    places = max(np.split(np.arange(len(scored)), breaks), key=len)[:LONGEST_TRACE]
    within = np.arange(len(places)) % execute
    acted, rows = found.evidence.accuracy.plans[places - within, within], scored[places]
    traces = [_trace(trial, n, [trial.actions[rows], acted]) for n in range(len(trial.names))]
    episode = int(trial.dataset.episode_of(rows[:1])[0])
    return {"episode": episode, "steps": len(rows), "strip": _strip(trial, rows), "traces": traces}


def _episode(found: Gathered, number: int) -> dict[str, Any]:
    trial = found.trial
    places = np.flatnonzero(trial.dataset.episode_of(found.compared) == number)[:LONGEST_TRACE]
    rows, explained = found.compared[places], found.explained[places]
    usual = trial.errors(found.explained, trial.actions[found.compared]).mean(axis=0)
    excess = trial.errors(explained, trial.actions[rows]).mean(axis=0) / (usual + 1e-12)
    lines = [trial.actions[rows], explained]
    traces = [_trace(trial, n, lines) for n in np.argsort(-excess)[:WORST_TRACES]]
    return {"strip": _strip(trial, rows), "traces": traces}


def _trace(trial: Trial, component: int, lines: Sequence[Values]) -> Trace:
    values = np.stack([each[:, component] for each in lines])
    low, high = float(values.min()), float(values.max())
    heights = (
        HEIGHT
        - 4
        - (HEIGHT - 8) * ((values - low) / (high - low) if high > low else 0.5 + 0 * values)
    )
    across = np.linspace(0, WIDTH, values.shape[1] + 1)
    paths = []
    for own in heights:
        steps = (f"V{y:.1f}H{x:.1f}" for x, y in zip(across[1:], own, strict=True))
        points = (f"L{x:.1f},{y:.1f}" for x, y in zip(across, own, strict=False))
        paths.append(f"M0,{own[0]:.1f}" + "".join(steps if trial.discrete else points))
    ends = (trial.class_names[int(x)] if trial.class_names else f"{x:.3g}" for x in (low, high))
    return Trace(trial.names[component], paths, *ends)


def _strip(trial: Trial, rows: Rows) -> bytes:
    return _side_by_side(trial.source.frames[rows[np.linspace(0, len(rows) - 1, STRIP, dtype=int)]])


def _looks(found: Gathered, camera: str) -> bytes:
    trial, scored = found.trial, found.scored
    rows = scored[np.linspace(0, len(scored) - 1, LOOKED_AT + 2, dtype=int)[1:-1]]
    frames = trial.source.camera(camera)
    background = np.median(frames[np.linspace(0, len(frames) - 1, 48, dtype=int)], axis=0)
    spread = trial.actions[trial.known].std(axis=0) + 1e-9

    def planned(observation: Arrays) -> Values:
        """A class says nothing until it flips, so for those it is the chances that are watched."""
        plans = trial.chances(observation) if trial.discrete else trial.plan(observation) / spread
        return plans.reshape(len(plans), -1)

    reads = (trial.source[rows[place : place + 1]] for place in range(len(rows)))
    usual = background.astype(np.uint8)
    maps = np.stack([response_map(planned, {camera: x[camera]} | x, usual, PATCHES) for x in reads])
    coloured = np.broadcast_to(frames[rows], (*maps.shape, 3))
    glowing = [lit(frame[None], own[None])[0] for frame, own in zip(coloured, maps, strict=True)]
    return _side_by_side(np.concatenate([coloured, glowing], axis=1))


def _side_by_side(frames: NDArray[np.uint8]) -> bytes:
    spaced = np.pad(frames, [(0, 0), (0, 0), (0, 2), (0, 0)], constant_values=255)
    to_image(np.concatenate(list(spaced), axis=1)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
