"""Notice frames that look unlike those of training: another scene, upside down, or in BGR order."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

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


def _distances(thumbnails: Tensor, known: Tensor) -> Tensor:
    nearest: Tensor = torch.cdist(thumbnails, known).amin(dim=1) / known.shape[1] ** 0.5
    return nearest
