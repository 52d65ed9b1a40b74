import math

import numpy as np
import pytest

from vidrep.core.errors import VidrepError
from vidrep.theory import BlockMDP, learn_decoder, learning_curves, load_model, sample_videos
from vidrep.theory.clustering import cluster, pool
from vidrep.theory.decoders import OBJECTIVES, log_loss, square_loss
from vidrep.theory.guarantee import matched_accuracy
from vidrep.theory.lower_bound import partitions
from vidrep.theory.model import true_decoder


@pytest.mark.parametrize("name", ["maze", "lock", "fork"])
def test_both_objectives_reach_the_true_states_and_a_near_optimal_policy(name):
    trials = learning_curves(load_model(name), videos=[400_000], episodes=300_000, repeats=1)
    assert [trial.decoder for trial in trials] == ["forward", "contrastive", "true"]
    assert min(trial.worst_state_accuracy for trial in trials) > 0.99
    assert max(trial.suboptimality for trial in trials) < 0.05


@pytest.mark.parametrize(("name", "gaps"), [("fork", [1]), ("noisy-lock", [1, 2, 3])])
def test_both_objectives_fail_without_a_margin_or_with_exogenous_noise(name, gaps):
    *learnt, true = learning_curves(
        load_model(name), videos=[50_000], gaps=gaps, episodes=50_000, repeats=1
    )
    assert true.suboptimality < 0.05
    for trial in learnt:
        assert trial.accuracy < 0.9
        assert trial.suboptimality > 0.2
        assert trial.error_bound is None


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_numbering_of_observations_is_no_clue(objective):
    model = load_model("fork")
    rename = np.random.default_rng(0).permutation(60)
    videos = rename[sample_videos(model, 100_000, 6)]
    decoder = learn_decoder(videos, objective, n_codes=3, n_observations=60, gaps=[2])
    assert matched_accuracy(model, decoder[rename])[0] > 0.99


def test_losses_match_their_sums_over_examples():
    counts = np.array([[3.0, 1], [0, 2], [0, 0]])
    assert log_loss(counts) == pytest.approx(-3 * math.log(3 / 4) - math.log(1 / 4))
    assert square_loss(counts) == pytest.approx(3 * (0 - 1 / 4) ** 2 + (1 - 1 / 4) ** 2)


@pytest.mark.parametrize("loss", [log_loss, square_loss])
def test_the_search_minimises_the_loss_even_from_useless_starts(loss):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(0, 30, (2, 4, 2))[np.arange(8) % 2]).astype(float)
    least = min(loss(pool(counts, np.array(codes), 2)).sum() for codes in partitions(8, 2))
    found = cluster(counts, np.zeros((8, 1)), loss, 2, rng)
    assert loss(pool(counts, found, 2)).sum() == pytest.approx(least)


def test_accuracy_is_taken_after_the_best_bijection(arrays):
    model = BlockMDP(**arrays)
    assert matched_accuracy(model, 1 - true_decoder(model)) == (1, 1)
    assert matched_accuracy(model, np.array([1, 0, 0])) == (0.875 / 2 + 0.125, 0.5)
    assert matched_accuracy(model, np.array([0, 0, 0])) == (0.875, 0)


def test_the_bound_is_theorem_5_with_each_objectives_margin(arrays):
    model = BlockMDP(**arrays | {"horizon": 1, "initial": [0.5, 0.5]})
    forward, contrastive, _ = learning_curves(model, videos=[99], gaps=[1], episodes=1, repeats=1)
    for trial, margin, counts in [(forward, 1 / 2, 6), (contrastive, (3 / 5 - 1 / 3) / 2, 12)]:
        deviation = math.sqrt(2 / 99 * math.log(2**3 * 100**counts / 0.05))
        assert trial.error_bound == pytest.approx(4 * 2**3 * deviation / (0.5**2 * margin))


def test_the_seed_decides_the_curves_and_repeats_differ():
    first, again, other = (
        learning_curves(load_model("fork"), videos=[2], episodes=20, repeats=2, seed=seed)
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert first[0].accuracy != first[3].accuracy


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"objective": "foward"}, "Did you mean 'forward'"),
        ({"videos": [[0, 1], [0]]}, "not a table"),
        ({"videos": [[0, 0.5], [0, 1]]}, "not a table"),
        ({"videos": [[0, 2], [0, 1]]}, "from 0 to 2"),
        ({"gaps": [2]}, "2 videos of 3 frames"),
        ({"n_observations": 5000}, "past the limit"),
    ],
)
def test_bad_videos_are_refused(change, message):
    good = {"videos": [[0, 1], [1, 0]], "objective": "forward", "n_observations": 2, "gaps": [1]}
    with pytest.raises(VidrepError, match=message):
        learn_decoder(n_codes=2, **good | change)
