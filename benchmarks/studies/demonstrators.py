"""Demonstrators for the imitation studies, for `--policy demonstrators.py:NAME`.

Those for dm_control are the PPO policies published with LAOM (Nikulin et al., 2025;
github.com/dunnolab/laom, Apache 2.0). Put each task's `checkpoint.pt` in `experts/TASK.pt`.
"""

from functools import cache
from pathlib import Path

import numpy as np
import torch


def pendulum(observation):
    """Pump energy in until the top is near, and then balance there."""
    cosine, sine, speed = observation
    if cosine > 0.85:
        return -10 * np.arctan2(sine, cosine) - 2 * speed
    lacking = 15 * (1 - cosine) - speed**2 / 2
    return 2 * np.sign(speed or 1) * np.clip(lacking, -1, 1)


def defender(labels):
    """Turn to the nearest monster in view, or else to the right, and shoot once it is ahead."""
    [column], [distance] = labels["nearest_monster_column"], labels["nearest_monster_distance"]
    if np.isnan(column):
        return 1
    return 2 if abs(column - 40) < max(4, 800 / distance) else int(column > 40)


@cache
def _weights(task):
    path = Path(__file__).with_name("experts") / f"{task}.pt"
    return {name: each.numpy() for name, each in torch.load(path, "cpu", weights_only=True).items()}


def _act(task, observation):
    weights = _weights(task)
    values = np.concatenate([np.ravel(observation[key]) for key in sorted(observation)])
    values = (values - weights["obs_rms.mean"]) / np.sqrt(weights["obs_rms.var"] + 1e-8)
    values = values.clip(-10, 10)
    for layer in (0, 2, 4):
        values = (
            weights[f"actor_mean.{layer}.weight"] @ values + weights[f"actor_mean.{layer}.bias"]
        )
        values = np.tanh(values) if layer < 4 else values
    return values


def cheetah_run(observation):
    return _act("cheetah-run", observation)


def walker_run(observation):
    return _act("walker-run", observation)
