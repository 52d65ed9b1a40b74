"""Theorem 1 of the video paper from end to end: videos, a decoder, UCBVI, exact suboptimality."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from vidrep.core.errors import require
from vidrep.core.progress import progress
from vidrep.theory.decoders import OBJECTIVES, check_table_size, learn_decoder
from vidrep.theory.distributions import DEFAULT_GAPS, check_gaps, coverage
from vidrep.theory.guarantee import error_bound, matched_accuracy
from vidrep.theory.model import BlockMDP, Integers, check_limit, true_decoder, whole_number
from vidrep.theory.separation import margins
from vidrep.theory.ucbvi import ucbvi
from vidrep.theory.values import DecodedMDP, optimal_value
from vidrep.theory.videos import sample_videos

DEFAULT_VIDEOS = (1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
DEFAULT_EPISODES = 2_000_000
DEFAULT_REPEATS = 3
DELTA = 0.05
MAX_LEARNING_LATENTS = 64
MAX_EPISODES = 10**12


@dataclass(frozen=True)
class Trial:
    decoder: str
    """One of forward, contrastive and true."""
    videos: int
    """0 for the true decoder."""
    repeat: int
    accuracy: float
    """The chance under rho of decoding the right state, after the best bijection."""
    worst_state_accuracy: float
    suboptimality: float
    """The optimal value less that of UCBVI's policy acting through the decoder."""
    error_bound: float | None
    """Theorem 5's bound on 1 - worst_state_accuracy. None where its assumptions fail."""


def learning_curves(
    model: BlockMDP,
    *,
    videos: Sequence[int] = DEFAULT_VIDEOS,
    gaps: Sequence[int] = DEFAULT_GAPS,
    episodes: int = DEFAULT_EPISODES,
    repeats: int = DEFAULT_REPEATS,
    seed: int = 0,
) -> list[Trial]:
    """Learn a decoder by each objective from each number of videos, and run UCBVI on each.

    Within a repeat the objectives share their videos, and a larger set extends a smaller one.
    """
    sizes = sorted({whole_number("A number of videos", n, 2) for n in np.ravel(videos).tolist()})
    require(sizes, "No number of videos is given. Give at least one.")
    gaps = check_gaps(gaps)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    repeats = whole_number("repeats", repeats, 1)
    seed = whole_number("seed", seed, 0)
    latents = model.n_states * model.n_noises
    check_limit("states times noise values to learn", latents, MAX_LEARNING_LATENTS)
    check_table_size(model.n_observations, gaps)

    bounds = _bounds(model, gaps, sizes)
    trials = []
    with progress("learn", repeats * (len(bounds) + 1), "fits") as advance:
        for repeat in range(repeats):
            seeds = np.random.SeedSequence([seed, repeat]).generate_state(3).tolist()
            frames = sample_videos(model, sizes[-1], model.horizon + max(gaps), seeds[0])
            for name, size in [*bounds, ("true", 0)]:
                if name == "true":
                    decoder = true_decoder(model)
                else:
                    decoder = learn_decoder(
                        frames[:size],
                        name,
                        n_codes=model.n_states,
                        n_observations=model.n_observations,
                        gaps=gaps,
                        seed=seeds[1],
                    )
                accuracy, worst = matched_accuracy(model, decoder)
                lost = suboptimality(model, decoder, episodes, np.random.default_rng(seeds[2]))
                bound = bounds.get((name, size))
                trials.append(Trial(name, size, repeat, accuracy, worst, lost, bound))
                advance()
    return trials


def summarise(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Return a row for each decoder and number of videos, with means over the repeats."""
    groups: dict[tuple[str, int], list[Trial]] = {}
    for trial in trials:
        groups.setdefault((trial.decoder, trial.videos), []).append(trial)
    scores = ("accuracy", "worst_state_accuracy", "suboptimality")
    return [
        {
            "decoder": decoder,
            "videos": videos,
            **{name: fmean(getattr(trial, name) for trial in group) for name in scores},
            "error_bound": group[0].error_bound,
        }
        for (decoder, videos), group in groups.items()
    ]


def suboptimality(
    model: BlockMDP, decoder: Integers, episodes: int, rng: np.random.Generator
) -> float:
    """Run UCBVI on the decoder's own codes, and return the exact value that its policy loses."""
    decoded = DecodedMDP(model, decoder, model.n_states)
    mixture = ucbvi(
        lambda policy, batch: decoded.play(policy, batch, rng),
        n_states=model.n_states,
        n_actions=model.n_actions,
        horizon=model.horizon,
        episodes=episodes,
        delta=DELTA,
    )
    best = optimal_value(model)
    return max(0.0, sum(weight * (best - decoded.value(policy)) for policy, weight in mixture))


def _bounds(
    model: BlockMDP, gaps: Sequence[int], sizes: list[int]
) -> dict[tuple[str, int], float | None]:
    eta_min, beta = coverage(model), margins(model, gaps)
    cells = model.n_states * len(gaps) * model.n_observations
    # A contrastive head has two counts in each cell, of real and of fake pairs.
    terms = [(beta.forward, cells), (beta.contrastive, 2 * cells)]
    return {
        (name, size): error_bound(
            model, size, eta_min=eta_min, margin=margin, head_counts=counts, delta=DELTA
        )
        for name, (margin, counts) in zip(OBJECTIVES, terms, strict=True)
        for size in sizes
    }
