"""The benchmark's losses beside their equations, written out one sample at a time."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from vidrep.objectives.stdim import info_nce
from vidrep.pixel_art.outline import outline
from vidrep.training.job import Job

COUNT = 4


@pytest.fixture
def case(store):
    rng = np.random.default_rng(0)
    frames = rng.integers(1, 256, (6, 9, 16, 24, 1), np.uint8)
    labels = {"kind": np.arange(9) % 3 * 5, "level": np.arange(9) * 0.5}
    data = store([{"frames": each, "labels": labels} for each in frames])

    def make(name, noise=(), **options):
        job = Job(data, name, options, {"features": 5, "noise": noise}, "cpu")
        job.adapt()
        for weight in job.objective.parameters():
            weight.data *= 3  # at their initial size, every head gives nearly the same output
        batch = job.training.draw(COUNT, 0)
        torch.manual_seed(0)
        loss = job.objective.loss(job.encoder, batch)["loss"].item()
        return job.encoder, job.objective, batch, pytest.approx(loss, rel=1e-4)

    with torch.no_grad():
        yield make


def surprise(query, keys, right):
    return -math.log(math.exp(query @ keys[right]) / sum(math.exp(query @ key) for key in keys))


@pytest.mark.parametrize("name", ["stdim", "mstdim"])
def test_dim_is_the_sum_of_its_two_equations(name, case):
    encoder, heads, batch, loss = case(name)
    following = [encoder.local(frame[None])[0] for frame in batch.future]
    terms = []
    for sample, frame in enumerate(batch.anchor):
        vector = encoder(frame[None])[0]
        for place, local in enumerate(encoder.local(frame[None])[0]):
            keys = [each[place] for each in following]
            queries = heads.from_global(vector), heads.from_local(local)
            terms.append(sum(surprise(query, keys, sample) for query in queries))
    assert np.mean(terms) == loss


@pytest.mark.parametrize(
    ("name", "noise", "shares"),
    [
        ("stdim", (), (0, 0)),
        ("mstdim", (), (0.4, 0)),
        ("mstdim", "mask:ratio=0.8", (0.8, 0)),
        ("stdim", "mask:ratio=0.2", (0.2, 0.2)),
    ],
)
def test_mstdim_masks_the_anchor_alone(name, noise, shares, case):
    frames = case(name, noise)[2].frames
    assert (frames == 0).flatten(1).float().mean(dim=1).tolist() == pytest.approx(shares, abs=0.04)


def test_the_outline_counts_rising_and_falling_edges():
    frame = torch.zeros(1, 4, 6, 1)
    frame[0, 1:3, 1:5] = 0.5
    down = [2, 0, 0, 0, 0, 2]
    across = [2**0.5, 0, 0, 0, 0, 0, 0, 0, 0, 2**0.5]
    assert outline(frame)[0].tolist() == pytest.approx(down + across)


def test_the_outline_term_is_of_the_unmasked_anchor(case):
    plain = case("mstdim")[3].expected
    encoder, objective, batch, loss = case("mstdim", outline=3)
    head = objective.outline
    target = (outline(batch.unmasked_anchor) - head.mean) * head.scale
    assert (batch.unmasked_anchor > 0).all()
    assert plain + 3 * (head.linear(encoder(batch.anchor)) - target).square().mean().item() == loss


def test_cpc_picks_each_later_vector_from_all_others(case):
    encoder, objective, batch, loss = case("cpc", length=4, every=2)
    vectors = torch.stack([encoder(frames) for frames in batch.frames])
    means = []
    for offset, predictor in zip((1, 3), objective.predictors, strict=True):
        places = [(t, n) for t in range(4 - offset) for n in range(COUNT)]
        keys = [vectors[t + offset, n] for t, n in places]
        contexts = (objective.gru(vectors[: t + 1, n])[0][-1] for t, n in places)
        means.append(np.mean([surprise(predictor(c), keys, i) for i, c in enumerate(contexts)]))
    assert np.mean(means) == loss


def test_vae_is_the_squared_error_and_the_divergence(case):
    encoder, objective, batch, loss = case("vae", beta=2)
    torch.manual_seed(0)
    terms = []
    for frame, draw in zip(batch.anchor, torch.randn(COUNT, 5), strict=True):
        mean = encoder(frame[None])
        std = objective.log_variance(mean).exp().sqrt()
        decoded = encoder.preprocess.restore(objective.decoder(mean + std * draw))
        divergence = kl_divergence(Normal(mean, std), Normal(0, 1)).sum()
        terms.append(float((decoded - frame / 255).square().sum() + 2 * divergence))
    assert np.mean(terms) == loss


def test_supervised_is_the_mean_of_each_labels_loss(case):
    encoder, objective, batch, loss = case("supervised")
    kind, level = (head.network(encoder(batch.anchor)) for head in objective.heads)
    wrong = [
        -row.softmax(0)[k // 5].log()
        for row, k in zip(kind, batch.columns["label/kind"], strict=True)
    ]
    target = (batch.columns["label/level"] - 2) / np.std(np.arange(9) * 0.5)
    assert (np.mean(wrong) + (level[:, 0] - target).square().mean().item()) / 2 == loss


def test_scores_with_a_large_shared_part_survive_mixed_precision():
    differences = torch.eye(8)[:, None]
    features = (differences + 16).bfloat16()  # scores near 2,000, where bfloat16 counts in eights
    with torch.autocast("cpu", torch.bfloat16):
        loss = info_nce(features, features)
    assert loss.item() == pytest.approx(math.log(1 + 7 / math.e), rel=1e-3)
