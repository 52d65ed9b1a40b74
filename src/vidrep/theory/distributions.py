"""Exact distributions of a model's videos (video paper, Assumption 1, equations 5 and 7, Lemma 3).

Observations are summed out: by Lemma 2, D_k(x, x') = q(x | z) D_k(z, z') q(x' | z'), where z and
z' are the latents of x and x'. Videos run on past the horizon, as in appendix C.
"""

from collections.abc import Sequence

import numpy as np

from vidrep.core.errors import require
from vidrep.theory.model import BlockMDP, Floats, state_chains, whole_number

DEFAULT_GAPS = (1, 2, 3)
MAX_GAP = 100


def occupancies(model: BlockMDP) -> Floats:
    """Return [H, S]: D(s_h = s) under the mixture of policies. The mean over steps is rho."""
    mixed: Floats = _policy_occupancies(model).sum(axis=1)
    return mixed


def coverage(model: BlockMDP) -> float:
    """Return eta_min: the least D(s_h = s) among the states that any policy can reach at step h."""
    possible = model.transitions.sum(axis=1)
    reachable = model.initial > 0
    least = 1.0
    for occupancy in occupancies(model):
        least = min(least, float(occupancy[reachable].min()))
        reachable = reachable @ possible > 0
    return least


def pair_distribution(model: BlockMDP, gap: int) -> Floats:
    """Return [Z, Z]: D_k(z, z'), the latents of a frame and of the one `gap` steps later.

    Z is the number of states in a Block MDP; otherwise a latent is `state * E + noise`.
    """
    gap = whole_number("gap", gap, 1, MAX_GAP)
    # A video keeps its policy, so the chains are raised to the power first and mixed afterwards.
    chains = np.linalg.matrix_power(state_chains(model), gap)
    noise_chain = np.linalg.matrix_power(model.exogenous_transitions, gap)
    noise = model.exogenous_initial
    pairs = np.zeros((model.n_states * model.n_noises,) * 2)
    for occupancy in _policy_occupancies(model):
        pairs += np.kron(np.einsum("ps,pst->st", occupancy, chains), noise[:, None] * noise_chain)
        noise = noise @ model.exogenous_transitions
    return pairs / model.horizon


def bayes_classifier(model: BlockMDP, gap: int) -> Floats:
    """Return [Z, Z]: Lemma 3's chance that a pair with these latents is real; 0 if never seen."""
    pairs = pair_distribution(model, gap)
    rho = pairs.sum(axis=1)
    return chance_real(pairs, np.outer(rho, rho))


def chance_real(real: Floats, fake: Floats) -> Floats:
    """Return real / (real + fake), and 0 where both are 0."""
    total = real + fake
    chance: Floats = np.divide(real, total, out=np.zeros_like(total), where=total > 0)
    return chance


def check_gaps(gaps: Sequence[int]) -> tuple[int, ...]:
    """Return the gaps over which k is uniform. One alone is a fixed k."""
    checked = tuple(whole_number("A gap", gap, 1, MAX_GAP) for gap in np.ravel(gaps).tolist())
    require(
        0 < len(checked) == len(set(checked)),
        f"The gaps are {list(checked)}. Give at least one, and each only once.",
    )
    return checked


def _policy_occupancies(model: BlockMDP) -> Floats:
    """Return [H, P, S]: the chance that a video follows policy p and is in state s at step h."""
    chains = state_chains(model)
    steps = [np.outer(model.weights, model.initial)]
    for _ in range(model.horizon - 1):
        steps.append(np.einsum("ps,pst->pt", steps[-1], chains))
    return np.stack(steps)
