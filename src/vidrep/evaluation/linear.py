"""Linear probes, fitted by AtariARI's recipe or to convergence."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, f1_score, r2_score
from torch import Tensor

from vidrep.evaluation.probe_scores import Variable

RIDGE_PENALTIES = (1000.0, 30.0, 1.0)


@dataclass(frozen=True)
class Part:
    features: NDArray[np.float32]
    targets: NDArray[Any]
    """[N, variables]."""
    weights: NDArray[np.float64] | None = None
    """How often to sample each row, under the paper's protocol."""
    draws: int = 1
    """How many rows each frame has, under different noise."""


class _Softmax:
    """Multinomial logistic regression under Adam, keeping the weights best on validation.

    Each variable has weights of its own, and Adam treats every weight apart. So variables that are
    fitted side by side end as they would alone, and share the cost of gathering each batch.
    """

    def __init__(self, training: Part, validation: Part, epsilon: float) -> None:
        found = [np.unique(column, return_inverse=True) for column in training.targets.T]
        self._classes, targets = map(np.stack, zip(*found, strict=True))
        self._inputs = torch.from_numpy(training.features)
        self._targets = torch.from_numpy(targets)[:, None]
        self._validation, self._best_accuracy = validation, np.full(len(targets), -1.0)
        self._weights = [torch.zeros(*self._classes.shape, n) for n in (self._inputs.shape[1], 1)]
        self._best = [each.clone() for each in self._weights]
        self._optimiser = torch.optim.Adam(self._weights, eps=epsilon, fused=True)

    def update(self, rows: Tensor, rate: float) -> None:
        # The gradient is written out, because autograd costs more than the arithmetic here.
        (matrix, bias), inputs = self._weights, self._inputs.index_select(0, rows)
        errors = _logits(inputs, matrix, bias).softmax(dim=1)
        errors.scatter_(1, self._targets.index_select(2, rows), -1.0, reduce="add").div_(len(rows))
        matrix.grad, bias.grad = errors @ inputs, errors.sum(dim=2, keepdim=True)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()

    def improved(self, or_equal: bool = False) -> bool:
        guesses = self._predict(self._validation.features, self._weights)
        accuracy = np.mean(guesses == self._validation.targets, axis=0)
        better = accuracy >= self._best_accuracy if or_equal else accuracy > self._best_accuracy
        self._best_accuracy[better] = accuracy[better]
        for best, now in zip(self._best, self._weights, strict=True):
            best[better] = now[better]
        return bool(better.any())

    def predict(self, features: NDArray[np.float32]) -> NDArray[Any]:
        return self._predict(features, self._best)

    def _predict(self, features: NDArray[np.float32], weights: list[Tensor]) -> NDArray[Any]:
        likeliest = _logits(torch.from_numpy(features), *weights).max(dim=1).indices
        return np.take_along_axis(self._classes, likeliest.numpy(), axis=1).T


def _logits(inputs: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Return [variables, classes, N]. With few classes, putting them last is five times slower."""
    flat = torch.addmm(bias.flatten(0, 1), matrix.flatten(0, 1), inputs.T)
    return flat.view(*matrix.shape[:2], -1)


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
) -> list[Variable]:
    """Return each variable's weighted F1 and accuracy, beside those of its commonest class.

    The variables must have equally many classes in training. The paper's protocol takes only one,
    as its rate and its end depend on the variable.
    """
    fit = _fit_as_published if protocol == "paper" else _fit_to_convergence
    predicted = fit(training, validation, np.random.default_rng(seed)).predict(test.features)
    return list(map(_class_scores, training.targets.T, test.targets.T, predicted.T))


def _class_scores(seen: NDArray[Any], truth: NDArray[Any], predicted: NDArray[Any]) -> Variable:
    classes, counts = np.unique(seen, return_counts=True)
    commonest = np.full_like(truth, classes[counts.argmax()])
    return {
        "f1": float(f1_score(truth, predicted, average="weighted")),
        "accuracy": float(accuracy_score(truth, predicted)),
        "majority_f1": float(f1_score(truth, commonest, average="weighted")),
        "majority_accuracy": float(accuracy_score(truth, commonest)),
    }


def regress(training: Part, validation: Part, test: Part) -> Variable:
    """Return one variable's R², beside that of always giving the training mean."""
    seen, checked, truth = (part.targets[:, 0] for part in (training, validation, test))
    models = (Ridge(penalty).fit(training.features, seen) for penalty in RIDGE_PENALTIES)
    model = min(models, key=lambda m: np.square(m.predict(validation.features) - checked).sum())
    return {
        "r2": float(r2_score(truth, model.predict(test.features))),
        "majority_r2": float(r2_score(truth, np.full(len(truth), seen.mean()))),
    }
