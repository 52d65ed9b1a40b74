"""Convolutions that compute each distinct patch of a batch once.

Frames of a 2D game are made of few patches, however many frames there are. A map is therefore kept
as a table of its distinct vectors [U, C], and the row of that table at each place [N, h, w]. The
values and the weights' gradients are those of the plain convolution. The frames get no gradient.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidrep.core.devices import full_precision

MOST_DISTINCT = 0.25  # of a frame's blocks; masks and cameras leave nearly all of them distinct


def suits(layers: nn.Sequential, frames: Tensor) -> bool:
    """Whether `convolve_distinct` can stand in, and would gain, to judge by the first frame."""
    if frames.requires_grad or torch.compiler.is_compiling():
        return False
    table, places = _blocks(frames[:1], _side(layers))
    return len(table) <= MOST_DISTINCT * places.numel()


def convolve_distinct(layers: nn.Sequential, frames: Tensor) -> Tensor:
    """Apply unpadded, square convolutions and their activations to frames [N, H, W, C].

    The first kernel must be a multiple of its stride.
    """
    side = _side(layers)
    table, places = _blocks(frames, side)
    # A row's gradient is a sum over thousands of places, which bfloat16 would round away.
    with full_precision(frames.device):
        for layer in layers:
            if not isinstance(layer, nn.Conv2d):
                table = layer(table)
                continue
            kernel, stride = layer.kernel_size[0] // side, layer.stride[0] // side
            windows, places = _distinct(_windows(places, kernel, stride))
            weight = _windows(layer.weight.permute(0, 2, 3, 1), side, side).flatten(1)
            read = table.index_select(0, windows.flatten()).view(len(windows), -1)
            table, side = functional.linear(read, weight, layer.bias), 1
    return table.index_select(0, places.flatten()).view(*places.shape, -1)


def _side(layers: nn.Sequential) -> int:
    first = layers[0]
    assert isinstance(first, nn.Conv2d)
    return first.stride[0]


def _blocks(frames: Tensor, side: int) -> tuple[Tensor, Tensor]:
    bits, places = _distinct(_windows(frames.float(), side, side).view(torch.int32))
    return bits.view(torch.float32), places


def _windows(maps: Tensor, kernel: int, stride: int) -> Tensor:
    return maps.unfold(1, kernel, stride).unfold(2, kernel, stride).flatten(3)


def _distinct(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct rows among whole numbers [..., K], and which of them each row is.

    Rows are told apart by a hash of 64 bits, since sorting them whole costs more than it saves.
    """
    flat, generator = rows.flatten(0, -2), torch.Generator().manual_seed(0)
    factors = torch.randint(2**63 - 1, flat.shape[1:], generator=generator) * 2 + 1
    hashes, places = torch.unique((flat * factors).sum(1), return_inverse=True)
    examples = torch.empty_like(hashes).scatter_(0, places, torch.arange(len(flat)))
    return flat[examples], places.view(rows.shape[:-1])
