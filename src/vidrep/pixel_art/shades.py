"""Take pixel art apart by its shades of grey.

A game draws each kind of object in a shade of its own. So the rows and columns in which a shade
occurs say where the object is, however small it is, and whatever else is on the screen.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from vidrep.data.geometry import LUMA
from vidrep.pixel_art.unmask import Unmask

SHADES = 24  # the last stands for all the rarer ones


class Shades(nn.Module):
    """Reads frames [N, H, W, C], as uint8 or as floats from 0 to 1, masked or not."""

    background: Tensor
    slots: Tensor
    """For each of the 256 levels of grey, its place among the shades."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width
        self.sketch_size = -(-height // 2) * -(-width // 2)
        self.unmask = Unmask(height, width)
        self.register_buffer("background", torch.zeros(height, width, 1, dtype=torch.uint8))
        self.register_buffer("slots", torch.zeros(256, dtype=torch.int64))

    def fit(self, frames: Tensor) -> int:
        """Find the background and the shades, and return how many a typical frame has drawn."""
        grey = _grey(frames)
        self.background.copy_(grey.median(dim=0).values)
        self.unmask.fit(grey)
        counts = torch.stack([x[x != self.background].bincount(minlength=256) for x in grey])
        # By the frames that show a shade, since by its pixels a ball would come last.
        common = (counts > 0).sum(dim=0).argsort(descending=True, stable=True)[: SHADES - 1]
        self.slots.fill_(SHADES - 1)[common] = torch.arange(SHADES - 1)
        return int((counts > 0).sum(dim=1).median())

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return what differs from the background, in three forms.

        They are the square roots of each shade's pixels in each row [N, SHADES, H] and in each
        column [N, SHADES, W], and a sketch at half the size [N, sketch_size].
        """
        grey = _grey(frames)
        drawn, hidden = grey != self.background, self.unmask.hidden(grey)
        drawn = drawn if hidden is None else drawn.logical_and(~hidden)
        # Little of a frame is drawn on, so going by those pixels is several times as fast.
        place = drawn.flatten().nonzero()[:, 0]
        level, area = grey.flatten()[place].long(), self.height * self.width
        frame, place = place // area, place % area
        row, column = place // self.width, place % self.width
        shade, count = frame * SHADES + self.slots[level], grey.shape[0]
        change = (level - self.background.flatten()[place]) / 255
        ones = torch.ones_like(change)
        rows = _totals(shade * self.height + row, ones, count * SHADES * self.height)
        columns = _totals(shade * self.width + column, ones, count * SHADES * self.width)
        block = frame * self.sketch_size + row // 2 * -(-self.width // 2) + column // 2
        sketch = _totals(block, change, count * self.sketch_size).view(count, self.sketch_size)
        return (
            _root(rows).view(count, SHADES, self.height),
            _root(columns).view(count, SHADES, self.width),
            sketch if hidden is None else self._made_up_for(sketch, hidden),
        )

    def _made_up_for(self, sketch: Tensor, hidden: Tensor) -> Tensor:
        """Scale each block up by what is hidden of it."""
        missing = _blocks(hidden.to(torch.uint8))
        # Four zeros are more often a thin black stroke, as in a score, than a mask's doing.
        black = _blocks(self.background[None] * self.unmask.ever_black / -255)
        return torch.where(missing == 4, black, sketch * 4 / (4 - missing.clamp(max=3)))


def _grey(frames: Tensor) -> Tensor:
    if frames.dtype == torch.uint8 and frames.shape[3] == 1:
        return frames
    scale = 1 if frames.dtype == torch.uint8 else 255
    weights = LUMA if frames.shape[3] == 3 else (1.0,)
    first, *rest = (frames[..., n : n + 1] * (scale * each) for n, each in enumerate(weights))
    return sum(rest, first).round_().clamp_(0, 255).to(torch.uint8)


def _root(counts: Tensor) -> Tensor:
    """Most counts are zero, for which `sqrt` takes a slow path."""
    return counts * counts.clamp(min=1).rsqrt_()


def _totals(places: Tensor, values: Tensor, size: int) -> Tensor:
    return values.new_zeros(size).scatter_add_(0, places, values)


def _blocks(values: Tensor) -> Tensor:
    """Sum [N, H, W, 1] over blocks of 2x2: [N, blocks]."""
    values = pad(values[..., 0], (0, values.shape[2] % 2, 0, values.shape[1] % 2))
    values = values[:, ::2] + values[:, 1::2]
    return (values[:, :, ::2] + values[:, :, 1::2]).flatten(1)
