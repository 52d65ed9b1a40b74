"""Tell masked pixels from black ones, and fill the masked ones in, from the frame alone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from vidrep.nn.preprocess import Preprocess
from vidrep.noise.pixels import to_float

# Zeros that fill a block of this size are real black. At 40% masking chance does that in one place
# in 60,000, while the limbs of a sprite still fit.
BLOCK = (4, 3)
LEAST_RATIO = 0.05  # fewer zeros than this are a black object in a new place, not a mask
SIDEWAYS = 0.25  # sprites are drawn in tall pixels, so the rows above and below are better guides


class Unmask(nn.Module):
    """Gives a frame's difference from the background, with masked pixels taken from neighbours."""

    ever_black: Tensor

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("ever_black", torch.ones(height, width, 1, dtype=torch.bool))

    def fit(self, frames: Tensor) -> None:
        """Note where unmasked `frames` are ever black."""
        self.ever_black.copy_(_is_zero(frames).any(dim=0))

    def forward(self, frames: Tensor, difference: Tensor) -> Tensor:
        """Both are [N, H, W, C]."""
        if (hidden := self.hidden(frames)) is None:
            return difference
        seen = (~hidden).float()
        difference = difference * seen
        guess = _neighbours(difference).div_(_neighbours(seen).add_(1e-6))
        return difference.addcmul_(guess, 1 - seen)

    def hidden(self, frames: Tensor) -> Tensor | None:
        """Return which pixels a mask hides, [N, H, W, 1]. None is a quick way to say none."""
        zero = _is_zero(frames)
        # A frame is masked if it has many zeros where black never occurs. If not, all are real.
        masked = _count(zero & ~self.ever_black) >= LEAST_RATIO * _count(~self.ever_black[None])
        if not torch.compiler.is_exporting() and not masked.any():
            return None
        hidden = zero.logical_and(~_in_solid_block(zero).logical_and(self.ever_black))
        every = not torch.compiler.is_exporting() and masked.all()
        return hidden if every else hidden & masked


class Unmasking(Preprocess):
    """The preprocessing for `--inputs unmasked`."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self.unmask = Unmask(*self.stored[:2])

    def _background(self, frames: Tensor, pixels: Tensor) -> Tensor:
        """The median leaves exactly zero wherever nothing is drawn."""
        self.unmask.fit(frames)
        return to_float(frames.median(dim=0).values)

    def _centred(self, pixels: Tensor) -> Tensor:
        filled: Tensor = self.unmask(pixels, super()._centred(pixels))
        return filled

    def _with_history(self, frames: Tensor) -> Tensor:
        return self._folded(self._standardised(frames).permute(0, 3, 1, 2).contiguous(), self.fold)


def _is_zero(frames: Tensor) -> Tensor:
    zero = frames.logical_not()
    return zero if frames.shape[3] == 1 else zero.all(dim=3, keepdim=True)


def _count(marks: Tensor) -> Tensor:
    return marks.sum(dim=(1, 2, 3), keepdim=True, dtype=torch.int32)


def _in_solid_block(zero: Tensor) -> Tensor:
    """A morphological opening, one axis at a time."""
    for combine in (torch.logical_and, torch.logical_or):
        if combine is torch.logical_or:
            zero = pad(zero, (0, 0, BLOCK[1] - 1, BLOCK[1] - 1, BLOCK[0] - 1, BLOCK[0] - 1))
        for axis, size in enumerate(BLOCK, start=1):
            for _ in range(size - 1):
                length = zero.shape[axis] - 1
                zero = combine(zero.narrow(axis, 0, length), zero.narrow(axis, 1, length))
    return zero


def _neighbours(values: Tensor) -> Tensor:
    around = pad(values, (0, 0, 1, 1, 1, 1))
    total = around[:, :-2, 1:-1] + around[:, 2:, 1:-1]
    return total.add_(around[:, 1:-1, :-2], alpha=SIDEWAYS).add_(
        around[:, 1:-1, 2:], alpha=SIDEWAYS
    )
