"""Ridge regression that is cross-validated in one pass, so that many questions can be asked."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

FOLDS, PENALTIES = 5, (1e-7, 1e-5, 1e-3, 1e-2, 1e-1, 1.0)  # the second for each row
MOST_UNITS, ROWS_A_UNIT = 640, 6
MAIN_DIRECTIONS = 48


def folds_of(episodes: NDArray[np.int64]) -> Tensor:
    """Number each row's fold. Episodes stay whole, unless there are too few."""
    places = np.unique(episodes, return_inverse=True)[1]
    stretches = np.arange(len(episodes)) * FOLDS // max(len(episodes), 1)
    return torch.from_numpy(places % FOLDS if places.max(initial=0) >= FOLDS - 1 else stretches)


def held_out(x: Tensor, y: Tensor, folds: Tensor, fitted: Tensor | None = None) -> Tensor:
    """Predict each row of y [N, K] from x [N, D] by a map of the other folds' `fitted` rows."""
    x = torch.cat([x - x.mean(dim=0), torch.ones(len(x), 1)], dim=1)
    centre, own = y.mean(dim=0), [folds == fold for fold in folds.unique()]
    used = own if fitted is None else [each & fitted for each in own]
    # Doubles where they are cheap, since readings from step to step are nearly alike.
    parts = [x[rows].double() if x.shape[1] < MOST_UNITS else x[rows] for rows in used]
    grams = torch.stack([(each.T @ each).double() for each in parts])
    sums = torch.stack(
        [
            (p.T @ (y[rows] - centre).to(p.dtype)).double()
            for p, rows in zip(parts, used, strict=True)
        ]
    )
    predicted = y.new_zeros(len(PENALTIES), *y.shape)
    for rows, gram, total in zip(own, grams.sum(0) - grams, sums.sum(0) - sums, strict=True):
        ridges = torch.tensor(PENALTIES)[:, None, None] * gram[-1, -1].clamp(min=1)
        weights = torch.linalg.solve(gram + ridges * torch.eye(len(gram)), total[None])
        predicted[:, rows] = (x[rows].double() @ weights).float() + centre
    return predicted[(predicted - y).abs().mean(dim=(1, 2)).argmin()]


def main_directions(vectors: Tensor) -> Tensor:
    """Return [N, at most MAIN_DIRECTIONS], with the lesser directions partly enlarged."""
    centred = vectors - vectors.mean(dim=0)
    sizes, directions = torch.linalg.eigh((centred.T @ centred).double())
    scales = sizes[-MAIN_DIRECTIONS:].clamp(min=1e-6 * sizes[-1] + 1e-12) ** -0.25
    return unit_sized(centred @ (directions[:, -MAIN_DIRECTIONS:] * scales).float())


def motion(steps: Tensor) -> Tensor:
    """From [N, steps, D] to the latest step and its differences of each order, at like sizes."""
    orders = (steps.diff(n=order, dim=1)[:, -1] for order in range(steps.shape[1]))
    return torch.cat([unit_sized(each) for each in orders], dim=1)


def unit_sized(values: Tensor) -> Tensor:
    return values / values.var(dim=0, correction=0).mean().sqrt().clamp(min=1e-9)


def with_random_units(x: Tensor) -> Tensor:
    """Add a hidden layer that is not trained, so that a linear map of it can bend."""
    generator, units = torch.Generator().manual_seed(0), min(MOST_UNITS, len(x) // ROWS_A_UNIT)
    weights = torch.randn(x.shape[1], units, generator=generator) / x.shape[1] ** 0.5
    offsets = torch.randn(units, generator=generator) / 2
    return torch.cat([x, ((x - x.mean(dim=0)) @ weights + offsets).relu_()], dim=1)
