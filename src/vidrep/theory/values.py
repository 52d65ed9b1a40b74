"""Exact values by backward induction (video paper, appendix A and Proposition 6)."""

import numpy as np
from numpy.typing import NDArray

from vidrep.theory.model import BlockMDP, Floats, Integers, latent_emissions


def optimal_value(model: BlockMDP) -> float:
    """Return the greatest expected sum of rewards. Seeing the noise cannot add to it."""
    return float(model.initial @ optimal_action_values(model)[0].max(axis=1))


def optimal_action_values(model: BlockMDP) -> Floats:
    """Return [H, S, A]: Q*."""
    action_values = np.empty((model.horizon, model.n_states, model.n_actions))
    value = np.zeros(model.n_states)
    for step in reversed(range(model.horizon)):
        action_values[step] = model.rewards + model.transitions @ value
        value = action_values[step].max(axis=1)
    return action_values


class DecodedMDP:
    """A model seen through a decoder [X] with N outputs, called codes.

    Unless the decoder is right, codes are not Markov, so everything is computed on latents.
    """

    def __init__(self, model: BlockMDP, decoder: Integers, n_codes: int) -> None:
        self.horizon = model.horizon
        self.initial = np.kron(model.initial, model.exogenous_initial)  # [Z]
        self.rewards = model.rewards.repeat(model.n_noises, axis=0).T  # [A, Z]
        by_action = model.transitions.swapaxes(0, 1)
        self.transitions = _rescale(np.kron(by_action, model.exogenous_transitions))  # [A, Z, Z]
        self.codes = _rescale(latent_emissions(model) @ np.eye(n_codes)[decoder])  # [Z, N]

    def value(self, policy: Integers) -> float:
        """Return the exact value of `policy` [H, N], which gives each code an action."""
        value = np.zeros(len(self.initial))
        for actions in policy[::-1]:
            action_values = self.rewards + self.transitions @ value
            value = (self.codes * action_values[actions].T).sum(axis=1)
        return float(self.initial @ value)

    def play(
        self, policy: Integers, episodes: int, rng: np.random.Generator
    ) -> tuple[Integers, Floats]:
        """Return what an agent records of `episodes`: transitions [N, A, N], reward sums [N, A].

        Episodes in one latent with one code are interchangeable, so multinomial draws move them
        together. The result has the law of separate episodes, at a cost that ignores their number.
        """
        n_codes, n_actions = self.codes.shape[1], len(self.rewards)
        transitions = np.zeros((n_codes, n_actions, n_codes), np.int64)
        rewards = np.zeros((n_codes, n_actions))
        code = np.arange(n_codes)
        present = rng.multinomial(rng.multinomial(episodes, self.initial), self.codes).T  # [N, Z]
        for actions in policy:
            rewards[code, actions] += (present * self.rewards[actions]).sum(axis=1)
            moved = rng.multinomial(present, self.transitions[actions]).sum(axis=1)  # [N, Z']
            seen = rng.multinomial(moved, self.codes)  # [N, Z', N']
            transitions[code, actions] += seen.sum(axis=1)
            present = seen.sum(axis=0).T
        return transitions, rewards


def _rescale(rows: NDArray[np.floating]) -> Floats:
    """A sum of probabilities can round to just over 1, which NumPy's multinomial refuses."""
    rescaled: Floats = rows / rows.sum(axis=-1, keepdims=True)
    return rescaled
