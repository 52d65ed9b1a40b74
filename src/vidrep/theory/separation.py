"""The margins beta_for and beta_temp (video paper, Assumptions 7 and 9, and Theorem 10)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from vidrep.core.errors import require
from vidrep.theory.distributions import DEFAULT_GAPS, chance_real, check_gaps, pair_distribution
from vidrep.theory.model import BlockMDP, Floats

# Distances are given to this many places, so that rounding error neither passes for a positive
# margin nor decides between pairs that tie.
PLACES = 14


@dataclass(frozen=True)
class Margins:
    forward: float
    """beta_for."""
    forward_pair: tuple[int, int]
    """The first pair of states that attains it."""
    contrastive: float
    """beta_temp."""
    contrastive_pair: tuple[int, int]


def margins(model: BlockMDP, gaps: Sequence[int] = DEFAULT_GAPS) -> Margins:
    """Return both margins for k uniform over `gaps`; a single gap gives the fixed-k margins.

    With exogenous noise the pairs are still of states, and the later frame includes its noise.
    """
    require(model.n_states > 1, "A margin compares two states, and this model has one. Add one.")
    futures = []
    for gap in check_gaps(gaps):
        pairs = pair_distribution(model, gap)
        from_state = pairs.reshape(model.n_states, model.n_noises, -1).sum(axis=1)
        futures.append(from_state / from_state.sum(axis=1, keepdims=True))
    return margins_of(np.stack(futures), rho=pairs.sum(axis=1))


def margins_of(futures: Floats, rho: Floats) -> Margins:
    """Return the margins of `futures` [K, S, Z], D(z' | s, k), with fake frames from `rho` [Z].

    Emissions are disjoint, so total variation is the same over latents as over observations.
    """
    return Margins(*_closest(futures), *_closest(rho * chance_real(futures, rho)))


def _closest(rows: Floats) -> tuple[float, tuple[int, int]]:
    """Find the two states whose `rows` [K, S, Z] are least apart in half the L1 distance."""
    distances = np.mean([pdist(table, "cityblock") / 2 for table in rows], axis=0).round(PLACES)
    first, second = np.triu_indices(rows.shape[1], 1)
    best = distances.argmin()
    return float(distances[best]), (int(first[best]), int(second[best]))
