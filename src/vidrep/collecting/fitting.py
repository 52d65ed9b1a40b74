"""Refuse an environment whose size, rate or actions do not fit the demonstrations."""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from vidrep.agents.policy import greatest_action
from vidrep.collecting.exploring import is_continuous
from vidrep.core.errors import require
from vidrep.data.columns import ACTION, ColumnType
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import describe
from vidrep.data.meaning import same_rate
from vidrep.data.observations import Arrays, ObservationSpec


def check_view(name: str, dataset: Dataset, spec: ObservationSpec, seen: Arrays) -> None:
    for camera, geometry in spec.cameras.items():
        require(
            (shape := seen[camera].shape[1:]) in geometry.accepted,
            f"{name} shows {describe(shape)}, and {dataset.path} was made of "
            f"{' or '.join(map(describe, geometry.accepted))}. Record at that size.",
        )
    for key, size in spec.inputs.items():
        require(
            seen[key].size == size,
            f"The input {key!r} has {seen[key].size} numbers in {name}, and {size} in "
            f"{dataset.path}. Import the same ones, or leave it out with --vector.",
        )


def repeat_for(name: str, dataset: Dataset, rate: float | None) -> int:
    """Return how many of the environment's steps make one of the dataset's."""
    repeat = dataset.action_repeat
    if rate and dataset.rate:
        # A dataset that skips frames of a quicker video may have the environment's own rate.
        repeat = max(1, min(round(rate / dataset.rate), repeat))
        require(
            same_rate(rate / repeat, dataset.rate),
            f"{name} takes {rate:g} steps a second, and {dataset.path} has "
            f"{dataset.rate:g}. Import with --fps {rate:g}. If the videos have one frame "
            "for each step, save them at that rate.",
        )
    return repeat


def action_type(name: str, dataset: Dataset, space: Space[Any]) -> ColumnType:
    path, offered = dataset.path, space.shape or ()
    greatest = np.asarray(getattr(space, "nvec", greatest_action(space) + 1)) - 1
    bounds = (space.low, space.high) if isinstance(space, Box) else (0 * greatest, greatest)
    require(
        np.isfinite(bounds).all() and np.abs(bounds).max() < 1e6,
        f"{name} takes {space}. Give its actions limits, within which it is safe to practise.",
    )
    if ACTION not in dataset.types:
        return ColumnType(not is_continuous(space), offered)
    kind, column = dataset.types[ACTION], dataset.column(ACTION)
    fits = kind.discrete != is_continuous(space) and math.prod(kind.shape) == math.prod(offered)
    if fits := fits and not kind.names:
        values, (low, high) = column.values[column.known].reshape(-1, *offered), bounds
        slack = 0 if kind.discrete else (high - low) / 10
        outside = (values < low - slack) | (values > high + slack)
        allowed = 0 if kind.discrete else 0.01 * outside.size
        fits = bool(dataset.relative_components) or outside.sum() <= allowed
    require(
        fits,
        f"{name} takes {space}, and the actions of {path} are "
        f"{'discrete' if kind.discrete else 'continuous'} {kind.describe()} that do not fit. "
        "Import them in the environment's units, with --continuous or --discrete, or without.",
    )
    return kind
