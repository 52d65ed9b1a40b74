"""A fixed linear map that decorrelates features, so that PPO and probes see faint ones too."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# Directions with less than this share of the mean variance are not scaled up to one.
FLOOR = 0.01
SOFT_FLOOR = 0.3  # of the mean variance, so that what hardly varies is not blown up


class Whitening(nn.Module):
    """The identity until it is fitted."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("matrix", torch.eye(features))

    def fit(self, features: Tensor, floor: float = FLOOR, least: float = 0) -> None:
        """Fit ZCA whitening to [N, D], dropping directions under `least` of the mean variance."""
        features = features.cpu().double()
        centred = features - features.mean(dim=0)
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        variances = variances.clamp(min=0)
        scales = (variances + floor * variances.mean() + 1e-12).rsqrt()
        scales[variances < least * variances.mean()] = 0
        self.mean.copy_(features.mean(dim=0).float())
        self.matrix.copy_(((axes * scales) @ axes.T).float())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix


def softly_standardising(variance: Tensor, total: Callable[[Tensor], Tensor]) -> Tensor:
    """Return scales that even out these variances, and bring their `total` to 1."""
    variance = variance + 1e-12
    scale = (variance + SOFT_FLOOR * variance.mean()).rsqrt()
    return scale / total(variance * scale**2).sqrt()
