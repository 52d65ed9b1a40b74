"""Reduced-rank regression (Izenman, 1975): the best linear prediction through few features."""

import torch
from torch import Tensor

RIDGE = 0.1  # of the inputs' mean variance


class Regression:
    """Ridge regression from sums over batches, so that memory does not grow with the frames."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, inputs: Tensor, targets: Tensor) -> None:
        values = torch.cat([inputs, targets], dim=1)
        if not self.count:
            self.origin, self.total = values.mean(dim=0), torch.zeros_like(values[0])
            self.products = values.new_zeros(inputs.shape[1], values.shape[1])
        values -= self.origin  # near the mean, so that the sums keep their precision
        self.products.addmm_(values[:, : inputs.shape[1]].T, values)
        self.total += values.sum(dim=0)
        self.count += len(values)

    def directions(self, most: int) -> Tensor:
        """Return [up to `most`, inputs]: the leading components of the predicted targets.

        They have a mean variance of about 1.
        """
        size, mean = len(self.products), self.total / self.count
        covariances = (self.products / self.count).addr_(mean[:size], mean, alpha=-1).cpu()
        own, cross = covariances[:, :size], covariances[:, size:]
        own.diagonal().add_(RIDGE * own.diagonal().mean())
        root = torch.linalg.cholesky(own)
        white = torch.linalg.solve_triangular(root, cross, upper=False)
        axes, spread, _ = torch.svd_lowrank(white, q=min(2 * most, *white.shape))
        axes, spread = axes[:, :most], spread[:most] / spread[:most].square().mean().sqrt()
        weights: Tensor = torch.linalg.solve_triangular(root.T, axes * spread, upper=True)
        return weights.T.to(self.products.device)
