"""Each loss beside its equation, written out one sample at a time."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from vidrep.data.geometry import Geometry
from vidrep.data.observations import ObservationSpec
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.objectives import Batch
from vidrep.objectives.registry import find_objective

SHAPE, COUNT, GAP = (8, 12, 3), 6, 6


@pytest.fixture
def case(store):
    def make(name, actions=None, **options):
        torch.manual_seed(0)
        dataset = store([{"frames": np.zeros((COUNT + 1, *SHAPE), np.uint8), "actions": actions}])
        encoder, cls = (
            Encoder(EncoderSpec(ObservationSpec({"camera": Geometry(SHAPE)}), 5)).eval(),
            find_objective(name),
        )
        objective = cls(cls.Options(**options), encoder, dataset).eval()
        for weight in objective.parameters():
            weight.data *= 3  # at their initial size, every head gives nearly the same output
        frames = torch.rand(2, COUNT, *SHAPE)
        encoder.preprocess.fit(frames[0])
        columns = {} if actions is None else {"action": torch.tensor(actions)}
        batch = Batch({"camera": frames}, torch.tensor([1, 2, 3, 6, 5, 2]), columns)
        if objective.labelled_window:  # the successors are the futures in reverse
            batch = replace(
                batch,
                observations={"camera": torch.stack([frames[0], frames[1].flip(0), frames[1]])},
            )
            batch = replace(
                batch, columns={}, labelled=Batch({"camera": frames}, batch.gap, columns)
            )
        samples = [
            (encoder(x[None]), torch.eye(GAP)[k - 1][None], encoder(future[None]), x, future)
            for x, k, future in zip(frames[0], batch.gap, frames[1], strict=True)
        ]
        return (
            encoder,
            objective,
            samples,
            pytest.approx(objective.loss(encoder, batch)["loss"].item(), rel=1e-4),
        )

    with torch.no_grad():
        yield make


def squared_error(encoder, decoded, frame):
    """The squared norm in pixels from 0 to 1, over the constant that the docs state."""
    constant = math.prod(SHAPE) * encoder.preprocess.std**2
    return float((encoder.preprocess.restore(decoded[0]) - frame).square().sum() / constant)


def test_autoencoder_is_equation_1(case):
    encoder, objective, samples, loss = case("autoencoder")
    assert (
        np.mean([squared_error(encoder, objective.decoder(z), x) for z, _, _, x, _ in samples])
        == loss
    )


def test_forward_is_equation_2_with_a_square_loss(case):
    encoder, objective, samples, loss = case("forward")
    errors = [
        squared_error(encoder, objective.decoder(torch.cat([z, k], 1)), future)
        for z, k, _, _, future in samples
    ]
    assert np.mean(errors) == loss


def projections(objective, samples):
    anchors = [objective.anchor_head(torch.cat([z, k], 1))[0] for z, k, *_ in samples]
    return anchors, [objective.future_head(future)[0] for _, _, future, *_ in samples]


def test_contrastive_is_the_simclr_loss(case):
    _, objective, samples, loss = case("contrastive", temperature=0.3)
    anchors, futures = projections(objective, samples)
    views = anchors + futures

    def similar(i, j):
        return math.exp(views[i] @ views[j] / views[i].norm() / views[j].norm() / 0.3)

    everyone = range(2 * COUNT)
    terms = [
        -math.log(
            similar(i, (i + COUNT) % (2 * COUNT)) / sum(similar(i, j) for j in everyone if j != i)
        )
        for i in everyone
    ]
    assert np.mean(terms) == loss


def test_binary_contrastive_is_equation_3(case):
    _, objective, samples, loss = case("contrastive", form="binary")
    anchors, futures = projections(objective, samples)
    terms = [
        float(z - torch.sigmoid(anchors[i] @ futures[i if z else j] / math.sqrt(128))) ** 2
        for i in range(COUNT)
        for j in range(COUNT)
        for z in (0, 1)
        if i != j
    ]
    assert np.mean(terms) == loss


def predictions(objective, samples):
    return [objective.head.network(torch.cat([z, future, k], 1))[0] for z, k, future, *_ in samples]


def test_acro_is_the_log_likelihood_of_discrete_actions(case):
    actions = [-1, 5, 0, 5, 0, -1]
    _, objective, samples, loss = case("acro", actions)
    terms = [
        -math.log(logits.softmax(0)[[-1, 0, 5].index(action)])
        for logits, action in zip(predictions(objective, samples), actions, strict=True)
    ]
    assert np.mean(terms) == loss


def test_acro_is_the_squared_error_of_continuous_actions(case):
    actions = np.random.default_rng(0).normal(3, (1, 50), (COUNT, 2)).astype(np.float32)
    _, objective, samples, loss = case("acro", actions)
    targets = (actions - actions.mean(axis=0)) / actions.std(axis=0)
    assert np.square(np.array(predictions(objective, samples)) - targets).mean() == loss


@pytest.mark.parametrize("discrete", [True, False])
def test_semi_acro_learns_known_actions_and_then_its_own_guesses(discrete, case):
    actions = np.array([0, 2, 1, 2, 1, 0], np.int64 if discrete else np.float32)
    _, objective, samples, loss = case("semi-acro", actions)
    terms = []
    for n, (z, k, future, *_) in enumerate(samples):
        known = objective.one_step.network(torch.cat([z, future], 1))[0]
        guess = objective.one_step.network(torch.cat([z, samples[-1 - n][2]], 1))[0]
        far = objective.k_step.network(torch.cat([z, future, k], 1))[0]
        if discrete:
            term = -known.log_softmax(0)[actions[n]] - guess.softmax(0) @ far.log_softmax(0)
        else:
            term = (known - (actions[n] - actions.mean()) / actions.std()) ** 2 + (far - guess) ** 2
        terms.append(float(term))
    assert np.mean(terms) == loss


def test_the_gap_is_fixed_or_uniform(case):
    assert case("forward")[1].window.gap == (1, GAP)
    assert case("forward", fixed_gap=True)[1].window.gap == (GAP, GAP)
