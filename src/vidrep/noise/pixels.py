"""Noise without state, drawn afresh for each sample."""

import math

import torch
from torch import Tensor

from vidrep.noise.spec import Mask, Noise


def to_float(frames: Tensor) -> Tensor:
    """Return frames from 0 to 1."""
    return frames.float().div_(255) if frames.dtype == torch.uint8 else frames.float()


def spread(weights: Tensor, channels: int) -> Tensor:
    """Repeat weights [..., 1] for each channel. A CPU broadcasts over a short last axis slowly."""
    if weights.device.type != "cpu" or torch.compiler.is_compiling():
        return weights
    repeated = weights.new_empty(*weights.shape[:-1], channels)
    for channel in repeated.unbind(-1):
        channel.copy_(weights[..., 0])
    return repeated


def corrupt(frames: Tensor, noise: Noise, generator: torch.Generator | None = None) -> Tensor:
    """Add Gaussian noise and masks to frames [..., H, W, C], and return floats.

    Gaussian noise is added to floats, because the paper's deviation of 0.001 is below one uint8
    level.
    """
    if noise.gaussian:
        device = frames.device if generator is None else generator.device
        normal = torch.randn(frames.shape, generator=generator, device=device)
        frames = to_float(frames) + noise.gaussian.std * normal.to(frames.device)
    return to_float(masked(frames, noise.mask, generator) if noise.mask else frames)


def masked(frames: Tensor, mask: Mask, generator: torch.Generator | None = None) -> Tensor:
    """Set pixels or patches of frames [..., H, W, C] to zero, each by its own draw."""
    *batch, height, width, _ = frames.shape
    cells = (*batch, -(-height // mask.patch), -(-width // mask.patch), 1)
    device, count = frames.device if generator is None else generator.device, math.prod(cells)
    # One 64-bit draw decides four cells, which is three times as fast as a float for each.
    bits = torch.empty(-(-count // 4), dtype=torch.int64, device=device)
    draws = bits.random_(-(2**63), None, generator=generator).view(torch.int16)[:count]
    keep = draws.view(cells) >= int(mask.ratio * 2**16) - 2**15
    if mask.patch > 1:
        keep = keep.repeat_interleave(mask.patch, -3).repeat_interleave(mask.patch, -2)
    return frames * keep[..., :height, :width, :].view(torch.uint8).to(frames.device)


def shifted(frames: Tensor, most: int, seed: int) -> Tensor:
    """Move frames [window, B, ..., H, W, C] in place, repeating edges (Kostrikov et al., 2021).

    Samples move in eight groups, since copying blocks is many times as fast as gathering pixels.
    """
    moves = torch.randint(-most, most + 1, (8, 2), generator=torch.Generator().manual_seed(seed))
    for group, move in zip(frames.chunk(8, dim=1), moves.tolist(), strict=False):
        for axis, step in zip((-3, -2), move, strict=True):
            size = group.shape[axis]
            if 0 < (reach := abs(step)) < size:
                kept = group.narrow(axis, reach * (step < 0), size - reach).clone()
                group.narrow(axis, reach * (step > 0), size - reach).copy_(kept)
                edge = kept.narrow(axis, 0 if step > 0 else -1, 1)
                group.narrow(axis, 0 if step > 0 else size - reach, reach).copy_(edge)
    return frames
