import itertools
import math

import numpy as np
import pytest

from vidrep.theory import BlockMDP, hard_family, margins, occupancies, optimal_value, shared_looks
from vidrep.theory.lower_bound import best_decoder, hard_instance, labelled_distribution, partitions
from vidrep.theory.values import DecodedMDP


@pytest.mark.parametrize("bits", [2, 3, 6])
@pytest.mark.parametrize("flip", [1 / 3, 0.5, 0.9])
def test_video_hides_the_controlled_bit_and_actions_reveal_it(bits, flip):
    family = hard_family(bits, flip)
    assert family.video_distance < 1e-14
    assert family.controlled_bits == list(range(bits))
    entropy = -flip * math.log(flip) - (1 - flip) * math.log(1 - flip)
    np.testing.assert_allclose(family.action_information, entropy * np.eye(bits), atol=1e-12)


def test_in_every_instance_video_shows_bits_that_flip_independently():
    flips = np.bitwise_count(np.arange(8)[:, None] ^ np.arange(8))
    expected = (1 / 3) ** flips * (2 / 3) ** (3 - flips) / 8
    for controlled in range(3):
        videos = labelled_distribution(hard_instance(3, controlled, 1 / 3)).sum(axis=1)
        np.testing.assert_allclose(videos, expected)


@pytest.mark.parametrize("flip", [0.1, 1 / 3, 0.5, 0.8])
def test_only_the_forward_margin_is_the_one_in_appendix_c3(flip):
    family, claimed = hard_family(2, flip), abs(1 - 2 * flip)
    assert family.forward_margin == pytest.approx(claimed)
    assert family.contrastive_margin == pytest.approx(claimed / (3 - 2 * flip) / (1 + 2 * flip))


@pytest.mark.parametrize("bits", [2, 3])
def test_the_best_small_decoder_loses_more_than_epsilon(bits):
    family = hard_family(bits)
    assert family.least_worst_loss == pytest.approx(1 / 4)
    assert family.least_worst_loss > family.epsilon == 1 / (4 * bits)
    losses = []
    for controlled in range(bits):
        model = hard_instance(bits, controlled, 1 / 3)
        decoded = DecodedMDP(model, np.array(family.best_decoder), family.codes)
        tables = list(itertools.product(range(2), repeat=2 * family.codes))
        values = map(decoded.value, np.reshape(tables, (-1, 2, family.codes)))
        losses.append(optimal_value(model) - max(values))
    assert max(losses) == pytest.approx(family.least_worst_loss)


def test_nothing_is_lost_with_a_full_size_decoder_or_a_known_instance():
    models = [hard_instance(3, controlled, 1 / 3) for controlled in range(3)]
    assert best_decoder(models, 8) == (0, list(range(8)))
    assert best_decoder(models[:1], 2) == (0, [0, 1] * 4)


def test_enumeration_counts_are_sums_of_stirling_numbers():
    assert len(set(partitions(8, 4))) == 1 + 127 + 966 + 1701


def test_a_fair_flip_gives_a_block_mdp_with_no_margin():
    assert hard_family(3, 0.5).is_block_mdp
    assert not hard_family(3, 1 / 3).is_block_mdp
    model = hard_instance(3, 1, 0.5)
    kept = ("horizon", "initial", "transitions", "rewards", "policies")
    plain = BlockMDP(
        **{key: getattr(model, key) for key in kept}, emissions=model.emissions.mean(axis=1)
    )
    np.testing.assert_allclose(labelled_distribution(plain), labelled_distribution(model))
    assert (margins(plain).forward, margins(plain).contrastive) == (0, 0)


def test_second_frames_have_a_coverage_ratio_of_two_against_appendix_c3():
    model = hard_instance(2, 0, 1 / 3)
    # Step 1 pays 1/2 and step 2 pays the state, so the rest is the greatest chance of state 1.
    assert (optimal_value(model) - 1 / 2) / occupancies(model)[1, 1] == pytest.approx(2)


@pytest.mark.parametrize(
    ("varying", "kept", "codes", "loss"),
    [([1, 2], [0], 2, 0), ([], [0, 1, 2], 8, 0), ([0, 2], [1], 2, 0.5)],
)
def test_recurring_looks_find_the_agent_only_if_it_alone_recurs(varying, kept, codes, loss):
    found = shared_looks(varying)
    assert (found.kept_bits, found.codes, found.loss) == (kept, codes, pytest.approx(loss))
