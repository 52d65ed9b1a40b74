"""A check for your own objective, to call from your tests."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from vidrep.collecting.collect import collect
from vidrep.core.devices import seeded
from vidrep.core.files import PathLike
from vidrep.core.settings import Settings, build
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.reading import Observations
from vidrep.nn.bottleneck import Codebook
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Objective
from vidrep.objectives.registry import find_objective
from vidrep.training.batches import Sampling, training_and_validation

__all__ = ["check_objective"]

UPDATES = 30


def check_objective(
    objective: str | type[Objective],
    data: PathLike | Dataset | None = None,
    options: Settings | None = None,
) -> None:
    """Raise AssertionError, with the remedy, if `objective` would not train or resume properly.

    It is tried with and without VQ, on `data` or else on a little GridWorld.
    """
    cls = find_objective(objective)
    with tempfile.TemporaryDirectory() as folder:
        dataset = open_dataset(data or collect("gridworld", Path(folder), frames=600))
        with closing(dataset):
            for codebook in (None, Codebook(heads=4, size=16, dimension=8)):
                _check(cls, build(cls.Options, options or {}, "option"), dataset, codebook)


def _check(cls: type[Objective], options: Any, dataset: Dataset, codebook: Codebook | None) -> None:
    source = Observations(dataset)

    def make(seed: int) -> tuple[Encoder, Objective]:
        with seeded(seed):
            encoder = Encoder(EncoderSpec(source.spec, 32, codebook))
            return encoder, cls(options, encoder, dataset)

    def loss_of(encoder: Encoder, objective: Objective) -> torch.Tensor:
        with seeded(0):
            losses = objective.loss(encoder, batch)
        _expect(isinstance(losses, dict) and "loss" in losses, "loss() must return {'loss': ...}.")
        for name, value in losses.items():
            scalar = isinstance(value, torch.Tensor) and value.ndim == 0
            _expect(scalar, f"{name!r} must be a scalar tensor. Take its mean.")
            _expect(
                bool(value.isfinite()), f"{name!r} is not finite. Look for a log or a division."
            )
        return losses["loss"]

    encoder, objective = make(0)
    _expect(
        all(module is not encoder for module in objective.modules()),
        "The objective keeps the encoder. Use the one that loss() is given.",
    )
    sampling = Sampling(Noise(mask=cls.anchor_mask), mask_anchor_only=cls.anchor_mask is not None)
    training, _ = training_and_validation(source, objective, sampling, torch.device("cpu"), 0)
    batch = training.draw(16, seed=0)
    encoder.adapt_to_data(training.data())
    objective.adapt_to_data(encoder, training.data())
    optimiser = torch.optim.Adam([*encoder.parameters(), *objective.parameters()], 1e-3)
    history = []
    for _ in range(UPDATES):
        optimiser.zero_grad()
        loss = loss_of(encoder, objective)
        if loss.requires_grad:
            loss.backward()
        _expect(
            any(each.grad is not None for each in encoder.network.parameters()),
            "No gradient reaches the encoder. Compute the loss from its output, without detach().",
        )
        optimiser.step()
        history.append(loss.item())
    _expect(
        min(history[1:]) < history[0], f"The loss does not fall in {UPDATES} updates on one batch."
    )
    twins = make(1)
    for twin, trained in zip(twins, (encoder, objective), strict=True):
        twin.load_state_dict(trained.eval().state_dict())
        twin.eval()
    with torch.no_grad():
        _expect(
            torch.equal(loss_of(*twins), loss_of(encoder, objective)),
            "A copy restored from state_dict() gives another loss, so a run could not resume. Keep "
            "state in parameters or buffers, and draw random numbers from PyTorch.",
        )


def _expect(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)
