"""Which decoder each objective prefers under exogenous noise (video paper, appendix C.6).

An observation is [noise, l noisy copies of it, m - l noisy copies of the state, state]. The good
decoder reads the state, and the bad one the noise.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import entr

from vidrep.theory.decoders import square_loss
from vidrep.theory.distributions import pair_distribution
from vidrep.theory.model import BlockMDP, Floats, latent_emissions, whole_number

MAX_BITS = 18
FIDELITY = 0.8


@dataclass(frozen=True)
class NoiseBits:
    """The least expected loss of each decoder."""

    forward_good: float
    """KL divergence in nats, among heads that predict each bit independently."""
    forward_bad: float
    forward_joint_good: float
    """The same among all heads."""
    forward_joint_bad: float
    contrastive_good: float
    """Square loss, among all heads g(code of x, code of x')."""
    contrastive_bad: float


def noise_bits(bits: int, exogenous: int) -> NoiseBits:
    """Score both decoders when l = `exogenous` of the m = `bits` copies follow the noise."""
    bits = whole_number("bits", bits, 1, MAX_BITS)
    model = noise_bits_model(bits, whole_number("exogenous", exogenous, 0, bits))
    pairs, emissions = pair_distribution(model, 1), latent_emissions(model)
    rho = pairs.sum(axis=1)
    # Each KL divergence is a head's cross-entropy less H(x' | x), and the cross-entropy of a best
    # head is the entropy of what it predicts.
    floor = rho @ entr(pairs / rho[:, None] @ emissions).sum(axis=1)
    losses = {}
    for name, codes in zip(("good", "bad"), np.divmod(np.arange(4), 2), strict=True):
        member = np.eye(2)[codes]  # [Z, N]
        mass = rho @ member
        futures = member.T @ pairs / mass[:, None] @ emissions  # [N, X]: D(x' | code)
        losses[f"forward_{name}"] = mass @ _bitwise_entropy(futures, bits + 2) - floor
        losses[f"forward_joint_{name}"] = mass @ entr(futures).sum(axis=1) - floor
        fake_and_real = np.stack([np.outer(mass, mass), member.T @ pairs @ member], axis=-1) / 2
        losses[f"contrastive_{name}"] = square_loss(fake_and_real).sum()
    return NoiseBits(**{name: float(loss) for name, loss in losses.items()})


def noise_bits_model(bits: int, exogenous: int) -> BlockMDP:
    """Return the instance. The noise flips each step, and so does the state in its videos."""
    exact = np.eye(2)
    copy = np.where(exact, FIDELITY, 1 - FIDELITY)

    def emission(state: int, noise: int) -> Floats:
        copies = [copy[noise]] * exogenous + [copy[state]] * (bits - exogenous)
        return np.asarray(reduce(np.kron, [exact[noise], *copies, exact[state]]), np.float64)

    return BlockMDP(
        horizon=1,
        initial=[0.5, 0.5],
        transitions=[[[0, 1], [1, 0]], [[0, 1], [1, 0]]],
        rewards=1 - exact,
        emissions=[[emission(state, noise) for noise in range(2)] for state in range(2)],
        policies=[exact],
        exogenous_initial=[0.5, 0.5],
        exogenous_transitions=1 - exact,
    )


def _bitwise_entropy(distributions: Floats, bits: int) -> Floats:
    """Return [N]: the summed entropies of each bit's marginal in `distributions` [N, 2^bits]."""
    marginals = [
        distributions.reshape(len(distributions), 2**bit, 2, -1).sum(axis=(1, 3))
        for bit in range(bits)
    ]
    entropies: Floats = entr(np.stack(marginals)).sum(axis=(0, 2))
    return entropies
