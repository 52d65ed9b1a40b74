"""A head that predicts one column: its classes if it is discrete, else its standardised values."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from vidrep.data.columns import Column


class ColumnHead(nn.Module):
    classes: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, column: Column, network: Callable[[int], nn.Module]) -> None:
        """`network` makes the layers, given how many outputs they need."""
        super().__init__()
        values = column.values[column.known].reshape(column.known.sum(), -1)
        self.discrete, outputs = column.type.discrete, values.shape[1]
        if self.discrete:
            self.register_buffer("classes", torch.from_numpy(np.unique(values)))
            outputs *= len(self.classes)
        else:
            self.register_buffer("mean", torch.from_numpy(values.mean(axis=0)).float())
            self.register_buffer("std", torch.from_numpy(values.std(axis=0) + 1e-6).float())
        self.network = network(outputs)

    def forward(self, inputs: Tensor, values: Tensor) -> dict[str, Tensor]:
        """Return the `loss` of predicting values [B, ...] from inputs [B, D]."""
        predicted, values = self.network(inputs), values.reshape(len(inputs), -1)
        if not self.discrete:
            return {"loss": mse_loss(predicted, (values - self.mean) / self.std)}
        logits = predicted.view(values.numel(), -1)
        targets = torch.searchsorted(self.classes, values.flatten())
        accuracy = (logits.argmax(dim=1) == targets).float().mean()
        return {"loss": cross_entropy(logits, targets), "accuracy": accuracy}

    def guess(self, inputs: Tensor) -> Tensor:
        """Return each class's probability, or else the standardised values, for `imitate`."""
        predicted: Tensor = self.network(inputs)
        return predicted.view(-1, len(self.classes)).softmax(dim=1) if self.discrete else predicted

    def imitate(self, inputs: Tensor, guesses: Tensor) -> Tensor:
        """Return the loss of predicting what another head of the same column guessed."""
        predicted = self.network(inputs).view_as(guesses)
        return cross_entropy(predicted, guesses) if self.discrete else mse_loss(predicted, guesses)
