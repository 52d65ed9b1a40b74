import itertools

import numpy as np
import pytest

from vidrep.theory import BlockMDP, coverage, load_model, margins
from vidrep.theory.examples import EXAMPLES
from vidrep.theory.model import true_decoder
from vidrep.theory.separation import margins_of


@pytest.mark.parametrize("noises", [1, 2])
def test_margins_and_their_pairs_match_the_definitions_over_observations(
    random_model, literal_pairs, noises
):
    model = random_model(3, noises=noises)
    joint = np.stack([literal_pairs(model, gap) for gap in (1, 2)])
    rho = joint[0].sum(axis=1)
    futures = np.eye(3)[true_decoder(model)].T @ joint
    futures /= futures.sum(axis=2, keepdims=True)
    g = futures / (futures + rho)
    pairs = list(itertools.combinations(range(3), 2))
    forward = min((abs(futures[:, a] - futures[:, b]).sum(1).mean() / 2, (a, b)) for a, b in pairs)
    contrastive = min(((abs(g[:, a] - g[:, b]) @ rho).mean() / 2, (a, b)) for a, b in pairs)
    found = margins(model, [1, 2])
    assert (found.forward, found.contrastive) == pytest.approx((forward[0], contrastive[0]))
    assert (found.forward_pair, found.contrastive_pair) == (forward[1], contrastive[1])


@pytest.mark.parametrize("seed", range(100))
def test_theorem_10_holds_on_random_block_mdps(random_model, seed):
    states, horizon, most = np.random.default_rng(seed).integers([2, 1, 1], [7, 6, 5])
    model = random_model(seed, states, horizon=horizon, concentration=[0.2, 1, 5][seed % 3])
    gaps = range(1, most + 1)
    uniform, fixed = margins(model, gaps), [margins(model, [gap]) for gap in gaps]
    slack, factor = 1e-13, coverage(model) ** 2 / (4 * horizon**2)
    # The mean of the fixed margins is at least any one of them over K, the theorem's own claim.
    assert np.mean([margin.forward for margin in fixed]) <= uniform.forward + slack
    assert np.mean([margin.contrastive for margin in fixed]) <= uniform.contrastive + slack
    assert factor * uniform.forward > 0
    for margin in [uniform, *fixed]:
        assert factor * margin.forward - slack <= margin.contrastive <= margin.forward + slack


def test_uniform_margin_can_exceed_the_mean_of_the_fixed_ones_against_appendix_c1():
    chain = np.array([[1, 0, 0], [0.5, 0, 0.5], [0, 0.75, 0.25]])
    model = BlockMDP(
        horizon=1,
        initial=[0.5, 0.25, 0.25],
        transitions=chain[:, None],
        rewards=np.zeros((3, 1)),
        emissions=np.eye(3),
        policies=np.ones((1, 3, 1)),
    )
    assert [margins(model, gaps).forward for gaps in ([1], [2], [1, 2])] == [1 / 2, 5 / 16, 1 / 2]


def test_time_stamps_break_the_lower_bound_of_theorem_10():
    still = BlockMDP(
        horizon=1,
        initial=[0.5, 0.5],
        transitions=np.eye(2)[:, None],
        rewards=np.zeros((2, 1)),
        emissions=np.eye(2),
        policies=np.ones((1, 2, 1)),
    )
    lower_bound = coverage(still) ** 2 / 4 * margins(still, [1]).forward
    assert margins(still, [1]).contrastive == pytest.approx(1 / 3)
    # Stamped, the states are a1, b1, a2, b2. Futures lie at step 2, and rho only at step 1.
    stamped = margins_of(np.eye(4)[None, 2:], rho=np.array([0.5, 0.5, 0, 0]))
    assert (stamped.forward, stamped.contrastive, lower_bound) == (1, 0, 1 / 16)


@pytest.mark.parametrize("name", EXAMPLES)
def test_shipped_models_meet_the_assumptions(name):
    model = load_model(name)
    assert min(margins(model).forward, margins(model).contrastive, coverage(model)) > 0.01
    assert np.bincount(true_decoder(model)).min() >= 20


def test_only_a_longer_gap_and_a_mixture_separate_the_fork():
    fork = load_model("fork")
    assert (margins(fork, [1]).forward, margins(fork, [1]).contrastive) == (0, 0)
    # A room recurs with chance 0.8^2 + 0.2^2, and follows the other with 2 * 0.8 * 0.2.
    assert margins(fork, [2]).forward == pytest.approx(0.68 - 0.32)
    assert margins(fork, [2]).forward_pair == (1, 2)
    averaged = BlockMDP(
        **{key: getattr(fork, key) for key in ("horizon", "initial", "transitions", "rewards")},
        emissions=fork.emissions[:, 0],
        policies=fork.policies.mean(axis=0, keepdims=True),
    )
    assert margins(averaged, range(1, 9)).forward == 0
