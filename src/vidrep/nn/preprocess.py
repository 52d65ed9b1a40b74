"""From a frame as the agent sees it to the network's input."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from vidrep.core.errors import VidrepError
from vidrep.data.geometry import LUMA, Geometry, describe
from vidrep.nn.unmask import Unmask
from vidrep.noise.pixels import to_float

Inputs = Literal["raw", "centred", "unmasked"]


class Preprocess(nn.Module):
    """Repeat the import's crop, resize, padding and grey conversion, then standardise."""

    mean: Tensor
    std: Tensor
    layouts: Tensor
    mixes: Tensor

    def __init__(self, geometry: Geometry, inputs: Inputs = "centred") -> None:
        super().__init__()
        self.shape, self.inputs = geometry.shape, inputs
        self.unmask = Unmask(*self.shape[:2]) if inputs == "unmasked" else None
        self.accepted = list(dict.fromkeys([geometry.shape, *geometry.sources]))
        self.register_buffer("mean", torch.zeros(geometry.shape))
        self.register_buffer("std", torch.ones(()))
        layouts, mixes = [], []
        for height, width, channels in self.accepted:
            stored = (height, width, channels) == self.shape
            applied = Geometry(self.shape) if stored else geometry
            kept, placed = applied.cropped(height, width), applied.placed(height, width)
            rows = (kept.y, kept.height, placed.y, placed.height)
            columns = (kept.x, kept.width, placed.x, placed.width)
            layouts.append([height, width, channels, *rows, *columns])
            mixes.append(_channel_mix(channels, self.shape[2]))
        self.register_buffer("layouts", torch.tensor(layouts).float(), persistent=False)
        self.register_buffer("mixes", torch.stack(mixes), persistent=False)

    def check(self, shape: Sequence[int]) -> None:
        """Refuse frames of a shape that this encoder has not been made for."""
        if tuple(shape) not in self.accepted:
            raise VidrepError(
                f"The frames are {describe(tuple(shape))}, and this encoder takes "
                f"{' or '.join(map(describe, self.accepted))}, laid out [N, H, W, C]. Import the "
                "data as the encoder's own was, or pretrain on frames like these."
            )

    def fit(self, frames: Tensor) -> None:
        """Take the background, and one deviation for all pixels, from stored `frames`."""
        if self.inputs == "raw":
            return
        if self.unmask is None:
            self.mean.copy_(to_float(frames).mean(dim=0))
        else:  # the median leaves exactly zero wherever nothing is drawn
            self.mean.copy_(to_float(frames.median(dim=0).values))
            self.unmask.fit(frames)
        frames = to_float(frames)
        self.std.copy_((frames - self.mean).square().mean().sqrt().clamp(min=1 / 255))

    def forward(self, frames: Tensor) -> Tensor:
        """[N, H, W, C] of any accepted shape, to standardised floats of the stored shape."""
        if torch.compiler.is_exporting():
            resize = len(self.accepted) > 1
        else:
            self.check(frames.shape[1:])
            resize = frames.shape[1:] != self.shape
        frames = to_float(frames)
        frames = self._resize(frames) if resize else frames
        if self.inputs == "raw":
            return frames
        difference = (frames - self.mean).div_(self.std)
        return difference if self.unmask is None else self.unmask(frames, difference)

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean

    def _resize(self, frames: Tensor) -> Tensor:
        # Two matrix products, their weights computed from the shape by tensor operations alone:
        # one exported graph then serves every accepted shape, in any runtime.
        height, width, channels = (
            torch.arange(size, device=frames.device).float() for size in frames.shape[1:]
        )
        shape = torch.stack([height.max(), width.max(), channels.max()]) + 1
        differs = (self.layouts[:, :3] - shape).abs().sum(dim=1)
        # For any other shape this index is out of range, so an exported model fails loudly.
        index = (differs.argmin() + len(self.accepted) * (differs.min() > 0))[None]
        layout, mix = self.layouts.index_select(0, index)[0], self.mixes.index_select(0, index)[0]
        rows = _bilinear(height, self.shape[0], layout[3:7])
        columns = _bilinear(width, self.shape[1], layout[7:11])
        frames = (rows @ frames.flatten(2)).unflatten(2, frames.shape[2:])
        return columns @ (frames @ mix.index_select(0, channels.long()))


def _bilinear(pixels: Tensor, size: int, layout: Tensor) -> Tensor:
    """Return the weights [size, len(pixels)] of an antialiased bilinear resize along one axis."""
    kept_from, kept, placed_from, placed = layout.unbind()
    source = pixels - kept_from + 0.5
    target = torch.arange(size, device=pixels.device)[:, None] - placed_from + 0.5
    scale = kept / placed
    weights = (1 - (source - target * scale).abs() / scale.clamp(min=1)).clamp(min=0)
    weights = weights * ((source > 0) & (source < kept) & (target > 0) & (target < placed))
    return weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-9)


def _channel_mix(given: int, stored: int) -> Tensor:
    """Return [4, stored]: how much of each given channel goes into each stored one."""
    mix = torch.zeros(4, stored)
    if given == 1:
        mix[0] = 1
    elif stored == 1:
        mix[:3, 0] = torch.tensor(LUMA)
    else:
        mix[:stored] = torch.eye(stored)
    return mix
