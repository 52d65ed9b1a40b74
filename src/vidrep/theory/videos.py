"""Sampled videos: observations alone, without actions, rewards or states (appendix C)."""

import numpy as np
from numpy.typing import NDArray

from vidrep.theory.model import (
    BlockMDP,
    Floats,
    Integers,
    check_limit,
    latent_emissions,
    state_chains,
    whole_number,
)

MAX_FRAMES = 2**27


def sample_videos(model: BlockMDP, count: int, frames: int, seed: int = 0) -> NDArray[np.int32]:
    """Return [count, frames] observations. To learn with gaps up to K, ask for H + K frames."""
    count, frames = whole_number("count", count, 1), whole_number("frames", frames, 1)
    check_limit("frames in all the videos", count * frames, MAX_FRAMES)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    next_state = _Rows(state_chains(model).reshape(-1, model.n_states))
    next_noise = _Rows(model.exogenous_transitions)
    emit = _Rows(latent_emissions(model))

    policy = rng.choice(len(model.weights), count, p=model.weights)
    state = rng.choice(model.n_states, count, p=model.initial)
    noise = rng.choice(model.n_noises, count, p=model.exogenous_initial)
    videos = np.empty((count, frames), np.int32)
    for frame in range(frames):
        videos[:, frame] = emit.draw(state * model.n_noises + noise, rng)
        state = next_state.draw(policy * model.n_states + state, rng)
        if model.n_noises > 1:
            noise = next_noise.draw(noise, rng)
    return videos


class _Rows:
    """Draw from many rows of a stochastic matrix with one search of their joined CDFs.

    The CDFs are integers: in floats, `row + uniform` can round up into the next row.
    """

    SCALE = 2**48

    def __init__(self, table: Floats) -> None:
        cdf = table.cumsum(axis=1)
        edges = np.rint(cdf / cdf[:, -1:] * self.SCALE).astype(np.int64)
        rows, self.columns = np.nonzero(table)
        self.edges = rows * self.SCALE + edges[rows, self.columns]

    def draw(self, rows: Integers, rng: np.random.Generator) -> Integers:
        points = rows * self.SCALE + rng.integers(self.SCALE, size=len(rows))
        return self.columns[np.searchsorted(self.edges, points, side="right")]
