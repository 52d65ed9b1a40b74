"""Keypoints without labels (Jakab et al., 2018; Kulkarni et al., 2019).

Each point is drawn as a Gaussian blob of a learnt width, and each cell of the frame gets its colour
from the blobs that cover it, and from nothing else. So the points must lie on whatever moves. The
papers decode the blobs by convolutions, which let the points drift from what they stand for. They
also show the decoder another frame; here the mean frame is taken away instead, and distractors are
painted over as by `foreground`. Features that are no points must give the frame by a linear map,
apart from the points, which they would otherwise put out of work.

Painting alone lets the points on a thing of one colour swap places as it turns. So the points of a
turned and shifted frame must also be those of the frame, turned and shifted (Thewlis et al., 2017).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample

from vidrep.core import ranks
from vidrep.core.devices import full_precision
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import Shape
from vidrep.nn.encoder import Encoder
from vidrep.nn.heads import cut_to, mlp
from vidrep.nn.networks.base import Network
from vidrep.nn.networks.landmarks import LARGEST_GRID, REACH, centres
from vidrep.objectives.autoencoder import Autoencoder
from vidrep.objectives.base import Batch

HIDDEN = 32
WIDTH = 0.25  # of a blob at first, where the frame's is 2 * REACH
SHIFT = 0.15  # of the way from the frame's middle to its edge
EQUIVARIANCE = 0.1  # its weight in the loss; more would bunch the points on a jointed body


class BlobDecoder(nn.Module):
    """Features [N, D] to standardised frames [drawings, N, H, W, C]: by points, and by the rest."""

    rows: Tensor
    columns: Tensor

    def __init__(self, inputs: int, shape: Shape, points: int) -> None:
        super().__init__()
        self.shape, self.points, self.cell = shape, points, 2
        while max(shape[:2]) > LARGEST_GRID * self.cell:
            self.cell += 1
        self.grid = (math.ceil(shape[0] / self.cell), math.ceil(shape[1] / self.cell), shape[2])
        self.register_buffer("rows", centres(self.grid[0]), persistent=False)
        self.register_buffer("columns", centres(self.grid[1]), persistent=False)
        self.log_widths = nn.Parameter(torch.zeros(points))
        self.paint = mlp(points, HIDDEN, shape[2]) if points else None
        self.sketch = nn.Linear(inputs - 2 * points, math.prod(self.grid))

    def forward(self, features: Tensor) -> Tensor:
        drawn = [self.sketch(features[:, 2 * self.points :]).unflatten(1, self.grid)]
        if self.paint:
            x, y = features[:, : 2 * self.points].float().unflatten(1, (1, -1, 2)).unbind(3)
            blobs = self._bell(y, self.rows)[:, :, None] * self._bell(x, self.columns)[:, None]
            drawn.append(self.paint(blobs))
        # Three times as fast as `interpolate`, which is slow on few channels.
        rows = torch.cat([torch.cat(drawn)] * self.cell, dim=3).flatten(2)[:, :, None]
        frames = rows.expand(-1, -1, self.cell, -1).flatten(1, 2).unflatten(2, (-1, self.shape[2]))
        return torch.unflatten(cut_to(frames, self.shape), 0, (len(drawn), -1))

    def _bell(self, places: Tensor, cells: Tensor) -> Tensor:
        """[N, 1, points] to [N, cells, points]."""
        distances = (places - cells[:, None]) / (WIDTH * self.log_widths.exp())
        # Farther out the values would be denormal, which is slow.
        return (distances.square().clamp(max=40) / -2).exp()


class Keypoints(Autoencoder):
    @dataclass(frozen=True)
    class Options:
        foreground: bool = True
        """Where the recordings have backgrounds of their own, draw only what they share."""

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        self._points, size = encoder.network.point_count, encoder.features
        self.build_decoders(encoder, size, self.options.foreground and not encoder.spec.foreground)
        if encoder.fuse is not None:  # a random mixture of places would be no place
            turns = torch.arange(size) // 2 % len(encoder.observation.cameras)
            with torch.no_grad():
                encoder.fuse.bias.zero_()
                encoder.fuse.weight.zero_()[range(size), turns * size + torch.arange(size)] = 1

    def new_decoder(self, inputs: int, shape: Shape) -> nn.Module:
        return BlobDecoder(inputs, shape, self._points)

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        named = batch.named(0)
        parts = dict(zip(named, encoder.parts(named), strict=True))
        painting = self.error(encoder, encoder.joined(list(parts.values())), named)
        # Where distractors are in view, this would pin the points down before they found anything.
        busy = [name for name, kept in self.kept_pixels.items() if kept.used]
        cameras = [name for name in encoder.observation.cameras if name not in busy]
        if not (self._points and cameras):
            return {"loss": painting}
        slips = [_slip(*encoder.branches[name], named[name], parts[name]) for name in cameras]
        slip = torch.stack(slips).mean()
        return {"loss": painting + EQUIVARIANCE * slip, "painting": painting, "slip": slip}


def _slip(preprocess: nn.Module, network: Network, frames: Tensor, features: Tensor) -> Tensor:
    """Return how far the points of every second frame fail to follow a random turn and shift."""
    rows, size = ranks.even_rows(), 2 * network.point_count
    drawn = 2 * torch.special.ndtr(ranks.normal_rows(features, 3)[rows]) - 1
    pixels = preprocess(frames[rows]).permute(0, 3, 1, 2).float()
    angles, shifts, aspect = (
        math.pi * drawn[:, 0],
        SHIFT * drawn[:, 1:],
        pixels.shape[3] / pixels.shape[2],
    )
    turns = [angles.cos(), -angles.sin() / aspect, angles.sin() * aspect, angles.cos()]
    back = torch.cat([torch.stack(turns, dim=1).view(-1, 2, 2), shifts[:, :, None]], dim=2)
    with full_precision(frames.device):
        moved = grid_sample(
            pixels, affine_grid(back, list(pixels.shape), False), align_corners=False
        )
    found = network(moved.permute(0, 2, 3, 1).contiguous())[:, :size].unflatten(1, (-1, 1, 2))
    returned = (found * back[:, None, :, :2]).sum(dim=3) + REACH * shifts[:, None]
    distances: Tensor = (returned.flatten(1) - features[rows, :size]).abs().mean(dim=1)
    return 2 * distances.sum() / len(frames)
