"""Notice what is unlike training: another scene, frames in BGR order, degrees for radians."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from vidrep.agents.policy import InputSpec
from vidrep.data.geometry import Geometry
from vidrep.nn.preprocess import Preprocess
from vidrep.noise.pixels import to_float

SIDE, REMEMBERED = 12, 768
MARGIN = 2.0  # times the distance that unseen training frames keep within
LEAST_DISTANCE = 0.01  # root mean square, of 1; compression alone stays below this


class Familiarity:
    """Thumbnails of one camera's training frames, and how near to one of them a frame should be."""

    def __init__(self, geometry: Geometry, tensors: Mapping[str, Tensor] | None = None) -> None:
        self._preprocess, self.tensors = Preprocess(geometry), dict(tensors or {})

    def thumbnails(self, frames: Tensor) -> Tensor:
        pixels = to_float(self._preprocess.at_stored_size(frames)).permute(0, 3, 1, 2)
        return adaptive_avg_pool2d(pixels, (SIDE, SIDE)).flatten(1)

    def fit(self, thumbnails: Tensor) -> None:
        """Take thumbnails in the order of recording. The last quarter stands for unseen ones."""
        cut = max(1, len(thumbnails) * 3 // 4)
        distances = _distances(thumbnails[min(cut, len(thumbnails) - 1) :], thumbnails[:cut])
        limit = (MARGIN * distances.quantile(0.99)).clamp(min=LEAST_DISTANCE)
        self.tensors = {"thumbnails": (thumbnails.clamp(0, 1) * 255).round().byte(), "limit": limit}

    def strangeness(self, frames: Tensor) -> float:
        """Return the median distance of frames [N, H, W, C], where 1 is the limit."""
        distances = _distances(self.thumbnails(frames), to_float(self.tensors["thumbnails"]))
        return float(distances.median() / self.tensors["limit"])


def far_outside(usual: InputSpec, values: NDArray[np.float32]) -> list[str]:
    """Describe the components of [N, D] that leave their range by more than its width."""
    low, high = np.transpose(usual.ranges)
    widths = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    beyond = np.maximum(low - values, values - high) / widths
    return [
        f"{usual.components[n]} is {values[beyond[:, n].argmax(), n]:.4g}, and was "
        f"{low[n]:.4g} to {high[n]:.4g}"
        for n in np.flatnonzero(beyond.max(axis=0) > 1)
    ]


def _distances(thumbnails: Tensor, known: Tensor) -> Tensor:
    nearest: Tensor = torch.cdist(thumbnails, known).amin(dim=1) / known.shape[1] ** 0.5
    return nearest
