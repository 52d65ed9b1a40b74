"""UCBVI (Azar, Osband and Munos, 2017): the tabular algorithm that Theorem 1 asks for.

The bonus is Hoeffding's, at the width that the proof of optimism needs, with no tuned factor.
After t episodes the agent plans again only every O(sqrt t), which keeps regret of order sqrt T:
the count of a state and action can double in at most log T batches.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from vidrep.theory.model import Floats, Integers

BATCH_FACTOR = 8

Play = Callable[[Integers, int], tuple[Integers, Floats]]
"""Play a policy [H, N] for some episodes; give transitions [N, A, N] and reward sums [N, A]."""


def ucbvi(
    play: Play, *, n_states: int, n_actions: int, horizon: int, episodes: int, delta: float
) -> Iterator[tuple[Integers, float]]:
    """Yield the learnt policy, a mixture, as pairs of a table [H, N] and its weight.

    The mixture is uniform over the later half of the episodes, so its suboptimality is at most
    twice the regret per episode. The agent knows the environment only through `play`.
    """
    transitions = np.zeros((n_states, n_actions, n_states), np.int64)
    rewards = np.zeros((n_states, n_actions))
    # A union bound over states, actions, steps, and the counts that each pair can have.
    confidence = math.log(2 * n_states * n_actions * horizon * (horizon * episodes) / delta)
    played, half = 0, episodes // 2
    while played < episodes:
        policy = optimistic_action_values(transitions, rewards, horizon, confidence).argmax(axis=2)
        batch = min(max(1, BATCH_FACTOR * math.isqrt(played)), episodes - played)
        new_transitions, new_rewards = play(policy, batch)
        transitions += new_transitions
        rewards += new_rewards
        played += batch
        if played > half:
            yield policy, min(batch, played - half) / (episodes - half)


def optimistic_action_values(
    transitions: Integers, rewards: Floats, horizon: int, confidence: float
) -> Floats:
    """Return [H, N, A]: bounds on Q* from above, each wrong with chance exp(-confidence)."""
    visits = transitions.sum(axis=2)
    divisor = np.maximum(visits, 1)
    mean_rewards, chances = rewards / divisor, transitions / divisor[..., None]
    width = np.where(visits > 0, np.sqrt(confidence / (2 * divisor)), np.inf)
    action_values = np.empty((horizon, *visits.shape))
    value = np.zeros(len(visits))
    for left in range(1, horizon + 1):
        # A reward and the value after it lie in [0, left]. Only the value is clipped to that:
        # clipping each action would make them tie, and the first would always be chosen.
        action_values[-left] = mean_rewards + chances @ value + left * width
        value = np.minimum(action_values[-left].max(axis=1), left)
    return action_values
