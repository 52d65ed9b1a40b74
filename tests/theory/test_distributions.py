import numpy as np
import pytest
from scipy.stats import chisquare

from vidrep.theory import (
    BlockMDP,
    bayes_classifier,
    coverage,
    occupancies,
    pair_distribution,
    sample_videos,
)
from vidrep.theory.model import latent_emissions


def test_occupancies_and_coverage_match_values_worked_on_paper(arrays):
    model = BlockMDP(**arrays)
    assert occupancies(model).tolist() == [[1, 0], [0.75, 0.25]]
    # State 1 cannot be reached at step 1, so its 0 there does not count.
    assert coverage(model) == 0.25


def test_coverage_is_zero_when_the_videos_miss_a_reachable_state_at_one_step(arrays):
    assert coverage(BlockMDP(**arrays | {"weights": [0, 1]})) == 0


def test_a_video_keeps_one_policy(arrays):
    # Always staying and always changing both return in two steps. Their average would not.
    model = BlockMDP(**arrays)
    assert pair_distribution(model, 2).tolist() == [[0.875, 0], [0, 0.125]]
    in_state_1 = sample_videos(model, 200, 3) == 1
    assert in_state_1[:, 1].any()
    assert not in_state_1[:, 2].any()


@pytest.mark.parametrize(("noises", "gap"), [(1, 1), (1, 3), (2, 2)])
def test_pairs_and_bayes_classifier_match_a_sum_over_all_paths(
    random_model, literal_pairs, noises, gap
):
    model = random_model(1, noises=noises)
    real, emissions = literal_pairs(model, gap), latent_emissions(model)
    np.testing.assert_allclose(emissions.T @ pair_distribution(model, gap) @ emissions, real)
    fake, latent = np.outer(real.sum(axis=1), real.sum(axis=1)), emissions.argmax(axis=0)
    classifier = bayes_classifier(model, gap)[np.ix_(latent, latent)]
    np.testing.assert_allclose(classifier, real / (real + fake))


@pytest.mark.parametrize("noises", [1, 2])
def test_sampled_videos_follow_the_exact_distribution(random_model, noises):
    model, count = random_model(2, noises=noises, concentration=2), 100_000
    videos = sample_videos(model, count, 4)
    video, step = np.arange(count), np.random.default_rng(1).integers(2, size=count)
    seen = np.zeros((model.n_observations,) * 2)
    np.add.at(seen, (videos[video, step], videos[video, step + 2]), 1)
    emissions = latent_emissions(model)
    expected = count * emissions.T @ pair_distribution(model, 2) @ emissions
    assert chisquare(seen.ravel(), expected.ravel()).pvalue > 1e-3


def test_the_seed_decides_the_videos(random_model):
    first, again, other = (sample_videos(random_model(0), 20, 3, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
