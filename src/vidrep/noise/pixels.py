"""Noise without state, drawn afresh for each sample."""

import torch
from torch import Tensor

from vidrep.noise.spec import Noise


def to_float(frames: Tensor) -> Tensor:
    """Return frames from 0 to 1."""
    return frames.float().div_(255) if frames.dtype == torch.uint8 else frames.float()


def corrupt(frames: Tensor, noise: Noise, generator: torch.Generator | None = None) -> Tensor:
    """Add Gaussian noise and masks to frames [..., H, W, C], and return floats.

    The conversion comes first, because the paper's deviation of 0.001 is below one uint8 level.
    """
    frames = to_float(frames)
    device = frames.device if generator is None else generator.device
    if noise.gaussian:
        normal = torch.randn(frames.shape, generator=generator, device=device)
        frames = frames + noise.gaussian.std * normal.to(frames.device)
    if noise.mask:
        *batch, height, width, _ = frames.shape
        patch = noise.mask.patch
        cells = (*batch, -(-height // patch), -(-width // patch), 1)
        keep = torch.rand(cells, generator=generator, device=device) >= noise.mask.ratio
        if patch > 1:
            keep = keep.repeat_interleave(patch, -3).repeat_interleave(patch, -2)
        frames = frames * keep[..., :height, :width, :].to(frames.device)
    return frames
