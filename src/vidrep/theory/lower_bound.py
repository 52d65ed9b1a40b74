"""The hard family behind Theorem 2 of the video paper (appendix C.3), computed exactly.

An observation is d bits. In instance i the agent controls bit i, and the others flip with chance
p. The data policy flips bit i with chance p too, so video cannot say which bit is controlled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import rel_entr

from vidrep.core.errors import require
from vidrep.theory.model import BlockMDP, Floats, Integers, whole_number
from vidrep.theory.separation import margins
from vidrep.theory.values import optimal_action_values

MAX_BITS = 8
# Three bits have 2,795 decoders up to renaming of codes; four have about ten billion.
MAX_ENUMERATED_BITS = 3


@dataclass(frozen=True)
class HardFamily:
    epsilon: float
    """1 / (4 d): Theorem 2 says that a small decoder loses more than this."""
    codes: int
    """L = 2^(d - 1), the most outputs that a small decoder has."""
    video_distance: float
    """The greatest total variation between two instances' distributions of videos."""
    least_worst_loss: float | None
    """The value lost on its worst instance by the best small decoder. None past 3 bits."""
    best_decoder: list[int] | None
    """That decoder's code for each observation x, whose bit j is `x >> j & 1`."""
    action_information: list[list[float]]
    """[instance, bit]: I(action; next bit | bit) in nats, in action-labelled data."""
    controlled_bits: list[int]
    """For each instance, the bit of most information."""
    forward_margin: float
    contrastive_margin: float
    is_block_mdp: bool
    """Whether the other bits are drawn afresh at each step, and so are only emission noise."""


def hard_family(bits: int = 3, flip: float = 1 / 3) -> HardFamily:
    """Analyse the d = `bits` instances whose bits flip with chance p = `flip`."""
    bits = whole_number("bits", bits, 2, MAX_BITS)
    require(0 < flip < 1, f"flip is {flip}. Give a chance between 0 and 1, and neither of those.")
    models = [hard_instance(bits, controlled, flip) for controlled in range(bits)]
    labelled = [labelled_distribution(model) for model in models]
    videos = [joint.sum(axis=1) for joint in labelled]
    information = [[_information(joint, bit) for bit in range(bits)] for joint in labelled]
    codes = 2 ** (bits - 1)
    loss, decoder = best_decoder(models, codes) if bits <= MAX_ENUMERATED_BITS else (None, None)
    first = models[0]
    margin = margins(first, [1])
    return HardFamily(
        epsilon=1 / (4 * bits),
        codes=codes,
        video_distance=max(float(np.abs(a - b).sum() / 2) for a in videos for b in videos),
        least_worst_loss=loss,
        best_decoder=decoder,
        action_information=information,
        controlled_bits=np.argmax(information, axis=1).tolist(),
        forward_margin=margin.forward,
        contrastive_margin=margin.contrastive,
        is_block_mdp=bool((first.exogenous_transitions == first.exogenous_initial).all()),
    )


def hard_instance(bits: int, controlled: int, flip: float) -> BlockMDP:
    """Return M_i: the state becomes 1 if the action equals it, and state 1 pays.

    States have no time stamp, so step 1 pays too. That adds 1/2 to every policy's value.
    """
    observation = np.arange(2**bits)
    state = observation >> controlled & 1
    noise = (observation >> (controlled + 1) << controlled) | (observation % 2**controlled)
    emissions = np.zeros((2, 2 ** (bits - 1), 2**bits))
    emissions[state, noise, observation] = 1
    one_bit = np.array([[1 - flip, flip], [flip, 1 - flip]])
    return BlockMDP(
        horizon=2,
        initial=[0.5, 0.5],
        transitions=[[[0, 1], [1, 0]], [[1, 0], [0, 1]]],
        rewards=[[0, 0], [1, 1]],
        emissions=emissions,
        policies=[[[flip, 1 - flip]] * 2],
        exogenous_initial=np.full(2 ** (bits - 1), 0.5 ** (bits - 1)),
        exogenous_transitions=reduce(np.kron, [one_bit] * (bits - 1)),
    )


def labelled_distribution(model: BlockMDP) -> Floats:
    """Return [X, A, X]: D(x_1, a_1, x_2), which at H = 2 is the whole of an episode's video."""
    policy = np.tensordot(model.weights, model.policies, axes=1)
    states = model.initial[:, None, None] * policy[..., None] * model.transitions
    noises = model.exogenous_initial[:, None] * model.exogenous_transitions
    emissions = model.emissions.reshape(-1, model.n_observations)
    by_action = emissions.T @ np.kron(states.swapaxes(0, 1), noises) @ emissions
    return np.asarray(by_action.swapaxes(0, 1), np.float64)


def best_decoder(models: list[BlockMDP], codes: int) -> tuple[float, list[int]]:
    """Try every decoder, with its best policy on each model, for the least worst loss of value.

    Only the first action matters, so neither a second decoder nor memory would help.
    """
    regrets = [regret_by_observation(model) for model in models]
    decoders: Integers = np.array(list(partitions(models[0].n_observations, codes)))
    by_code = np.einsum("dxn,ixa->dina", np.eye(codes)[decoders], regrets)
    worst = by_code.min(axis=3).sum(axis=2).max(axis=1)
    return float(worst.min()), decoders[worst.argmin()].tolist()


def regret_by_observation(model: BlockMDP) -> Floats:
    """Return [X, A]: what each first action costs, times the chance of the observation."""
    action_values = optimal_action_values(model)[0]
    cost = action_values.max(axis=1, keepdims=True) - action_values
    seen = np.einsum("s,e,sex->xs", model.initial, model.exogenous_initial, model.emissions)
    return np.asarray(seen @ cost, np.float64)


def partitions(size: int, parts: int) -> Iterator[tuple[int, ...]]:
    """Yield each map from `size` items to at most `parts` codes, once up to renaming."""
    if size == 0:
        yield ()
        return
    for start in partitions(size - 1, parts):
        for code in range(min(max(start, default=-1) + 2, parts)):
            yield (*start, code)


def _information(labelled: Floats, bit: int) -> float:
    """Return I(a; next bit | bit): what the action adds to a prediction of this bit."""
    value = np.eye(2)[np.arange(len(labelled)) >> bit & 1]
    joint = np.einsum("xay,xb,yc->bac", labelled, value, value, optimize=True)
    given = joint.sum(axis=(1, 2), keepdims=True)
    independent = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True) / given
    return max(0.0, float(rel_entr(joint, independent).sum()))
