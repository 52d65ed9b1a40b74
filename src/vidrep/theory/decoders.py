"""Learn a discrete decoder from video (video paper, equations 9 and 15).

The decoder class is every map from observations to N codes, and the heads are every table
f(x' | code, k) or g(code, k, x'), so Assumption 2 holds. As in the proofs, examples are
independent: one from each video for forward modelling, and one from each two for temporal
contrast. This module is given no model, and so no true state.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from vidrep.core.errors import check_names, require
from vidrep.theory.clustering import cluster
from vidrep.theory.distributions import DEFAULT_GAPS, chance_real, check_gaps
from vidrep.theory.model import Floats, Integers, check_limit, whole_number

OBJECTIVES = ("forward", "contrastive")
MAX_TABLE_ENTRIES = 2**22


def learn_decoder(
    videos: ArrayLike,
    objective: str,
    *,
    n_codes: int,
    n_observations: int,
    gaps: Sequence[int] = DEFAULT_GAPS,
    seed: int = 0,
) -> Integers:
    """Return [X]: a code for each observation, learnt from `videos` [n, H + max(gaps)].

    `objective` is "forward" or "contrastive". An observation in no example gets an arbitrary code.
    """
    check_names("objective", OBJECTIVES, objective)
    gaps = check_gaps(gaps)
    size = whole_number("n_observations", n_observations, 1)
    n_codes = whole_number("n_codes", n_codes, 1, size)
    check_table_size(size, gaps)
    frames = _check_videos(videos, size, max(gaps))
    rng = np.random.default_rng(whole_number("seed", seed, 0))

    horizon = frames.shape[1] - max(gaps)
    video = np.arange(len(frames))
    step = rng.integers(horizon, size=len(frames))
    gap_index = rng.integers(len(gaps), size=len(frames))
    anchor, future = frames[video, step], frames[video, step + np.array(gaps)[gap_index]]
    if objective == "forward":
        counts = _tally((size, len(gaps), size), anchor, gap_index, future)
        return cluster(counts, counts.reshape(size, -1), log_loss, n_codes, rng)

    # A fake future is the anchor of another video, and so a draw from rho (appendix C.2).
    own, other = video[:-1:2], video[1::2]
    real = rng.integers(2, size=len(own))
    shown = np.where(real, future[own], anchor[other])
    counts = _tally((size, len(gaps), size, 2), anchor[own], gap_index[own], shown, real)
    counts = counts.reshape(size, -1, 2)
    # Fake futures are alike for every state, so only the real ones can suggest a start.
    return cluster(counts, counts[..., 1], square_loss, n_codes, rng)


def log_loss(counts: Floats) -> Floats:
    """Sum -ln f(x' | k) over `counts` [..., K, X] for the best f, the observed frequencies."""
    totals = counts.sum(axis=-1)
    loss: Floats = xlogy(totals, totals).sum(axis=-1) - xlogy(counts, counts).sum(axis=(-2, -1))
    return loss


def square_loss(counts: Floats) -> Floats:
    """Sum (z - g)^2 over `counts` [..., contexts, 2] of fake and real pairs, for the best g."""
    fake, real = counts[..., 0], counts[..., 1]
    loss: Floats = (fake * chance_real(real, fake)).sum(axis=-1)
    return loss


def check_table_size(n_observations: int, gaps: Sequence[int]) -> None:
    entries = n_observations**2 * len(gaps)
    check_limit("counts to keep (observations squared, times gaps)", entries, MAX_TABLE_ENTRIES)


def _tally(shape: tuple[int, ...], *indices: Integers) -> Floats:
    flat = np.bincount(np.ravel_multi_index(indices, shape), minlength=int(np.prod(shape)))
    return flat.reshape(shape).astype(np.float64)


def _check_videos(videos: ArrayLike, n_observations: int, max_gap: int) -> Integers:
    try:
        frames = np.asarray(videos)
    except ValueError:
        frames = np.empty(0)
    require(
        frames.ndim == 2 and frames.dtype.kind in "iu",
        "videos is not a table of whole numbers. Give an integer array of shape [videos, frames].",
    )
    require(
        len(frames) > 1 and frames.shape[1] > max_gap,
        f"videos has shape {list(frames.shape)}. Give at least 2 videos of {max_gap + 1} frames.",
    )
    require(
        frames.min() >= 0 and frames.max() < n_observations,
        f"videos holds observations from {frames.min()} to {frames.max()}. "
        f"Number them from 0 to {n_observations - 1}, or raise n_observations.",
    )
    return frames
