"""Turn the vectors of consecutive steps into a position, a velocity, an acceleration and so on.

A force shows only in the second difference, which is tiny beside the vectors themselves. A network
hardly finds it, unless it is given apart and at the same scale.
"""

import torch
from torch import Tensor, nn

JITTER = 0.1  # the deviation of noise in training, as a share of a usual step's change


class Motion(nn.Module):
    """[N, steps, D] to [N, steps * D]: a central difference of each order below `steps`."""

    mean: Tensor
    differences: Tensor
    stride: Tensor

    def __init__(self, steps: int, size: int) -> None:
        super().__init__()
        self.jitter = JITTER
        orders = (torch.eye(steps).diff(n=order, dim=0) for order in range(steps))
        central = [(rows[len(rows) // 2] + rows[(len(rows) - 1) // 2]) / 2 for rows in orders]
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("differences", torch.stack(central))
        self.register_buffer("stride", torch.ones(()))

    def fit(self, vectors: Tensor) -> None:
        """Give each order a mean square of 1. Components keep their sizes beside each other."""
        self.mean.copy_(vectors.mean(dim=(0, 1)))
        centred = vectors - self.mean
        sizes = (self.differences @ centred).square().mean(dim=(0, 2)).sqrt()
        self.differences /= sizes.clamp(min=1e-3 * sizes[0] + 1e-6)[:, None]
        changes = centred.diff(dim=1) if vectors.shape[1] > 1 else centred
        self.stride.copy_(changes.square().mean().sqrt())

    def forward(self, vectors: Tensor) -> Tensor:
        if self.training:
            vectors = vectors + self.jitter * self.stride * torch.randn_like(vectors)
        # Not a matrix product, which mixed precision would round before the differences are taken.
        weighted = self.differences[:, :, None] * (vectors - self.mean)[:, None]
        return weighted.sum(dim=2).flatten(1)
