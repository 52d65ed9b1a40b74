"""Search for the decoder of least empirical loss (video paper, equations 9 and 15).

With the best head for each code, both losses are a sum over codes of a function of the pooled
counts, so choosing a decoder is a clustering problem. The search is local: spectral starts, then
single moves that lower the loss itself.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from vidrep.theory.model import Floats, Integers

STARTS = 20
LLOYD_STEPS = 20
MAX_SWEEPS = 30

Loss = Callable[[Floats], Floats]
"""From pooled counts [..., contexts, outcomes] to the total loss [...] of their best head."""


def cluster(
    counts: Floats, profiles: Floats, loss: Loss, n_codes: int, rng: np.random.Generator
) -> Integers:
    """Return a code [X] for each row of `counts` [X, contexts, outcomes].

    `profiles` [X, D] are sums over each observation's examples whose mean depends only on its
    state. They suggest the starts; `loss` alone decides.
    """
    sizes = counts.sum(axis=(1, 2))
    points = _embed(profiles, sizes, n_codes)
    starts = [_k_means(points, sizes, n_codes, rng) for _ in range(STARTS)]
    best = min(starts, key=lambda codes: float(loss(pool(counts, codes, n_codes)).sum()))
    return _descend(counts, best, loss, n_codes)


def pool(counts: Floats, codes: Integers, n_codes: int) -> Floats:
    """Sum the rows of `counts` [X, ...] that share a code, into [N, ...]."""
    return np.tensordot(np.eye(n_codes)[codes].T, counts, axes=1)


def _embed(profiles: Floats, sizes: Floats, rank: int) -> Floats:
    """Return [X, rank]: mean profiles in their main directions, as N states span at most N."""
    row_scale = np.sqrt(np.maximum(sizes, 1))[:, None]
    # Counts vary as their square root, so this evens out the noise across rows and columns.
    scaled = profiles / row_scale / np.sqrt(np.abs(profiles).sum(axis=0) + 1)
    eigenvalues, vectors = np.linalg.eigh(scaled @ scaled.T)
    points: Floats = vectors[:, -rank:] * np.sqrt(eigenvalues[-rank:].clip(0)) / row_scale
    return points


def _k_means(points: Floats, weights: Floats, n_codes: int, rng: np.random.Generator) -> Integers:
    """Run weighted k-means from greedy k-means++ centres."""
    centres = np.empty((n_codes, points.shape[1]))
    nearest = np.full(len(points), np.inf)
    for code in range(n_codes):
        odds = weights * nearest if code and weights @ nearest > 0 else weights
        candidates = points[rng.choice(len(points), size=4, p=odds / odds.sum())]
        distances = np.minimum(nearest, cdist(candidates, points, "sqeuclidean"))
        best = (distances @ weights).argmin()
        centres[code], nearest = candidates[best], distances[best]
    codes: Integers = cdist(points, centres).argmin(axis=1)
    for _ in range(LLOYD_STEPS):
        mass = np.bincount(codes, weights, n_codes)[:, None]
        sums = pool(points * weights[:, None], codes, n_codes)
        np.divide(sums, mass, out=centres, where=mass > 0)
        previous, codes = codes, cdist(points, centres).argmin(axis=1)
        if np.array_equal(previous, codes):
            break
    return codes


def _descend(counts: Floats, start: Integers, loss: Loss, n_codes: int) -> Integers:
    """Move one observation at a time to the code where it adds least loss, until none moves.

    Each is taken out of its code first. Otherwise its own examples would hold it there.
    """
    codes = start.copy()
    pooled = pool(counts, codes, n_codes)
    losses = loss(pooled)
    for _ in range(MAX_SWEEPS):
        before = codes.copy()
        for observation, row in enumerate(counts):
            old = codes[observation]
            pooled[old] -= row
            losses[old] = loss(pooled[old])
            joined = loss(pooled + row)
            added = joined - losses
            new = added.argmin() if added.min() < added[old] - 1e-7 else old
            codes[observation] = new
            pooled[new] += row
            losses[new] = joined[new]
        if np.array_equal(before, codes):
            break
    return codes
