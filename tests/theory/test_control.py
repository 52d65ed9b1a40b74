import itertools

import numpy as np
import pytest

from vidrep.theory import BlockMDP, load_model, optimal_value
from vidrep.theory.curves import suboptimality
from vidrep.theory.model import true_decoder
from vidrep.theory.ucbvi import optimistic_action_values, ucbvi
from vidrep.theory.values import DecodedMDP, optimal_action_values


def test_optimal_value_gives_up_an_early_reward_for_a_later_one(arrays):
    assert optimal_value(BlockMDP(**arrays)) == 1


def test_optimal_value_is_that_of_the_best_of_all_policies(random_model):
    model = random_model(0, noises=2)
    decoded = DecodedMDP(model, true_decoder(model), 3)
    policies = np.reshape(list(itertools.product(range(2), repeat=6)), (-1, 2, 3))
    assert max(map(decoded.value, policies)) == pytest.approx(optimal_value(model))


def test_a_wrong_decoder_has_the_value_and_counts_of_episodes_listed_one_by_one(random_model):
    model, rng = random_model(4, noises=2), np.random.default_rng(0)
    decoder, policy = rng.integers(3, size=12), np.array([[0, 1, 1], [1, 0, 1]])
    s, e = np.nonzero(model.emissions.transpose(2, 0, 1))[1:]
    q = model.emissions.sum(axis=(0, 1))
    transitions, rewards = np.zeros((3, 2, 3)), np.zeros((3, 2))
    for path in itertools.product(range(12), repeat=3):
        chance = model.initial[s[path[0]]] * model.exogenous_initial[e[path[0]]] * q[path[0]]
        steps = [(path[h], policy[h, decoder[path[h]]], path[h + 1]) for h in range(2)]
        for x, a, y in steps:
            chance *= model.transitions[s[x], a, s[y]] * model.exogenous_transitions[e[x], e[y]]
            chance *= q[y]
        for x, a, y in steps:
            transitions[decoder[x], a, decoder[y]] += chance
            rewards[decoder[x], a] += chance * model.rewards[s[x], a]
    decoded = DecodedMDP(model, decoder, 3)
    assert decoded.value(policy) == pytest.approx(rewards.sum())
    counts, sums = decoded.play(policy, 10**10, rng)
    np.testing.assert_allclose(counts / 1e10, transitions, atol=1e-4)
    np.testing.assert_allclose(sums / 1e10, rewards, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_bonus_keeps_action_values_optimistic(random_model, seed):
    model = random_model(seed, horizon=4)
    counts = np.random.default_rng(seed).multinomial(1000, model.transitions)
    truth = optimal_action_values(model)
    assert (optimistic_action_values(counts, 1000 * model.rewards, 4, 10) >= truth).all()
    assert not (optimistic_action_values(counts, 1000 * model.rewards, 4, 0) >= truth).all()


@pytest.mark.parametrize("episodes", [1, 2, 1001])
def test_ucbvi_spends_its_episodes_and_returns_a_distribution_over_policies(episodes):
    batches = []

    def play(policy, batch):
        batches.append(batch)
        return np.ones((1, 2, 1), int), np.zeros((1, 2))

    mixture = ucbvi(play, n_states=1, n_actions=2, horizon=1, episodes=episodes, delta=0.1)
    assert sum(weight for _, weight in mixture) == pytest.approx(1)
    assert sum(batches) == episodes


def test_ucbvi_opens_the_lock_only_with_enough_episodes_and_a_useful_decoder():
    model, rng = load_model("lock"), np.random.default_rng(0)
    right = true_decoder(model)
    assert suboptimality(model, right, 10, rng) > 0.5
    assert suboptimality(model, right, 50_000, rng) < 0.05
    assert suboptimality(model, 0 * right, 50_000, rng) > 0.1
