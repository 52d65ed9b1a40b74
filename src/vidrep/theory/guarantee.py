"""A decoder's accuracy up to a bijection, and what Theorem 5 of the video paper promises of it."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from vidrep.theory.distributions import pair_distribution
from vidrep.theory.model import BlockMDP, Integers, latent_emissions


def matched_accuracy(model: BlockMDP, decoder: Integers) -> tuple[float, float]:
    """Return the exact accuracy of `decoder` [X] under rho, and in the worst state.

    Codes are matched to states by the bijection that makes the first greatest.
    """
    rho = pair_distribution(model, 1).sum(axis=1)
    by_latent = rho[:, None] * (latent_emissions(model) @ np.eye(model.n_states)[decoder])
    joint = by_latent.reshape(model.n_states, model.n_noises, -1).sum(axis=1)  # [S, N]
    right = joint[linear_sum_assignment(joint, maximize=True)]
    mass = joint.sum(axis=1)
    return float(right.sum() / mass.sum()), float((right / mass).min())


def error_bound(
    model: BlockMDP, videos: float, *, eta_min: float, margin: float, head_counts: int, delta: float
) -> float | None:
    """Return Theorem 5's bound on any state's decoding error, or None where it does not apply.

    That is 4 N^3 H^2 Delta / (eta_min^2 beta), with Delta^2 = 2 ln(|Phi| |F| / delta) / n and
    |Phi| = N^X. The theorem needs finitely many heads; a fitted head is fixed by `head_counts`
    counts from 0 to n, so |F| is taken as (n + 1)^head_counts. The theorem's proviso on Delta
    holds whenever the bound is below 1.
    """
    scale = eta_min**2 * margin
    if model.n_noises > 1 or scale == 0:
        return None
    log_classes = model.n_observations * math.log(model.n_states) + head_counts * math.log1p(videos)
    deviation = math.sqrt(2 * (log_classes - math.log(delta)) / videos)
    bound = 4 * model.n_states**3 * model.horizon**2 * deviation / scale
    return bound if math.isfinite(bound) else None
