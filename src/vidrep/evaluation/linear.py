"""One linear probe, fitted by AtariARI's recipe or to convergence."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, f1_score, r2_score
from torch import Tensor

RIDGE_PENALTIES = (1000.0, 30.0, 1.0)


@dataclass(frozen=True)
class Part:
    features: NDArray[np.float32]
    targets: NDArray[Any]
    weights: NDArray[np.float64] | None = None
    """How often to sample each row, under the paper's protocol."""
    draws: int = 1
    """How many rows each frame has, under different noise."""


class _Softmax:
    """Multinomial logistic regression under Adam, keeping the weights best on validation."""

    def __init__(self, training: Part, validation: Part, epsilon: float) -> None:
        self.classes, targets = np.unique(training.targets, return_inverse=True)
        self._inputs, self._targets = torch.from_numpy(training.features), torch.from_numpy(targets)
        self._validation, self._best_accuracy = validation, -1.0
        count = len(self.classes)
        self._weights = [torch.zeros(self._inputs.shape[1], count), torch.zeros(count)]
        self._best = self._weights
        self._optimiser = torch.optim.Adam(self._weights, eps=epsilon, fused=True)

    def update(self, rows: Tensor, rate: float) -> None:
        # The gradient is written out, because autograd costs more than the arithmetic here.
        (matrix, bias), inputs = self._weights, self._inputs.index_select(0, rows)
        errors = torch.addmm(bias, inputs, matrix).softmax(dim=1)
        errors.scatter_(1, self._targets[rows, None], -1.0, reduce="add").div_(len(rows))
        matrix.grad, bias.grad = inputs.T @ errors, errors.sum(dim=0)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()

    def improved(self, or_equal: bool = False) -> bool:
        guesses = self._predict(self._validation.features, self._weights)
        accuracy = float(np.mean(guesses == self._validation.targets))
        better = accuracy > self._best_accuracy or (or_equal and accuracy == self._best_accuracy)
        if better:
            self._best_accuracy, self._best = accuracy, [each.clone() for each in self._weights]
        return better

    def predict(self, features: NDArray[np.float32]) -> NDArray[Any]:
        return self._predict(features, self._best)

    def _predict(self, features: NDArray[np.float32], weights: list[Tensor]) -> NDArray[Any]:
        logits = torch.addmm(weights[1], torch.from_numpy(features), weights[0])
        return np.asarray(self.classes[logits.argmax(dim=1).numpy()])


def _fit_as_published(training: Part, validation: Part, rng: np.random.Generator) -> _Softmax:
    model, rate, stale = _Softmax(training, validation, epsilon=1e-5), 3e-4, 0
    count, weights = len(training.targets), training.weights
    shape = (math.ceil(count / training.draws / 64), 64)
    for _ in range(100):
        chances = None if weights is None else weights / weights.sum()
        for rows in torch.from_numpy(rng.choice(count, shape, p=chances)):
            model.update(rows, rate)
        stale = 0 if model.improved() else stale + 1
        if stale == 15:
            break
        if stale and stale % 5 == 0:
            rate = max(0.2 * rate, 1e-5)
    return model


def _fit_to_convergence(training: Part, validation: Part, rng: np.random.Generator) -> _Softmax:
    """For whitened features: a high rate that falls to zero, over at least 30 passes."""
    model, count = _Softmax(training, validation, epsilon=1e-8), len(training.targets)
    batches = math.ceil(count / 512)
    epochs = max(30, math.ceil(min(count, 200) / batches))
    for epoch in range(epochs):
        rate = 0.05 * (1 + math.cos(math.pi * epoch / epochs)) / 2
        for rows in torch.from_numpy(rng.permutation(count)).tensor_split(batches):
            model.update(rows, rate)
        if (epochs - 1 - epoch) % (epochs // 30) == 0:
            model.improved(or_equal=True)
    return model


def classify(
    training: Part, validation: Part, test: Part, protocol: str = "converged", seed: int = 0
) -> dict[str, float]:
    """Return weighted F1 and accuracy, beside those of always naming the commonest class."""
    fit = _fit_as_published if protocol == "paper" else _fit_to_convergence
    predicted = fit(training, validation, np.random.default_rng(seed)).predict(test.features)
    classes, counts = np.unique(training.targets, return_counts=True)
    guesses = {"": predicted, "majority_": np.full_like(test.targets, classes[counts.argmax()])}
    scores = {}
    for prefix, guess in guesses.items():
        scores[f"{prefix}f1"] = float(f1_score(test.targets, guess, average="weighted"))
        scores[f"{prefix}accuracy"] = float(accuracy_score(test.targets, guess))
    return scores


def regress(training: Part, validation: Part, test: Part) -> dict[str, float]:
    """Return R², beside that of always giving the training mean."""
    models = (
        Ridge(penalty).fit(training.features, training.targets) for penalty in RIDGE_PENALTIES
    )
    model = min(
        models, key=lambda m: np.square(m.predict(validation.features) - validation.targets).sum()
    )
    mean = np.full(len(test.targets), training.targets.mean())
    return {
        "r2": float(r2_score(test.targets, model.predict(test.features))),
        "majority_r2": float(r2_score(test.targets, mean)),
    }
