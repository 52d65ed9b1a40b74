"""Score an agent on the true reward, in episodes that it did not train on."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidrep.agents.agent import Agent
from vidrep.core.files import atomic
from vidrep.data.pictures import enlarged, to_image
from vidrep.envs.batch import BatchEnv

LONGEST_EPISODE = 27_000  # for environments that set no limit of their own
GIF_FRAMES, GIF_WIDTH = 120, 224


def score(
    agent: Agent, env: BatchEnv, episodes: int, seed: int, gif: Path | None = None
) -> dict[str, float]:
    """Return the mean `return` with its standard error and, where defined, the rate of `success`.

    Each row of the batch owes a fixed number of episodes. Taking the first to end instead would
    favour short ones.
    """
    owed = np.bincount(np.arange(episodes) % env.count, minlength=env.count)
    totals, lengths = np.zeros(env.count), np.zeros(env.count, np.int64)
    returns: list[float] = []
    successes: list[bool] = []
    film: list[NDArray[np.uint8]] = []
    play, ended = agent.play(env, seed), env.rows
    env.seed(seed)
    while owed.any():
        if len(ended):
            env.reset(ended)
            play.begin(ended)
            totals[ended] = lengths[ended] = 0
        if gif and len(film) < GIF_FRAMES:
            film.append(env.frames(env.rows[:1])[0])
        step = env.step(play.act())
        totals += step.rewards
        lengths += 1
        ended = np.flatnonzero(step.ended | (lengths >= LONGEST_EPISODE))
        counted = ended[owed[ended] > 0]
        owed[counted] -= 1
        returns += totals[counted].tolist()
        if step.success is not None:
            successes += step.success[counted].tolist()
    if gif:
        _write_gif(gif, film)
    result = {"return": float(np.mean(returns))}
    result["return_error"] = float(np.std(returns) / math.sqrt(max(episodes - 1, 1)))
    # Some environments mention success only when it happens.
    return result | ({"success": sum(successes) / episodes} if successes else {})


def _write_gif(path: Path, frames: list[NDArray[np.uint8]]) -> None:
    zoom = max(1, GIF_WIDTH // frames[0].shape[1])
    first, *rest = (to_image(enlarged(frame, zoom)) for frame in frames)
    with atomic(path) as temporary:
        first.save(temporary, save_all=True, append_images=rest, duration=200, loop=0)
