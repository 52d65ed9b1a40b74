"""A linear network for pixel art, which reads where each shade occurs."""

import torch
from torch import Tensor, nn

from vidrep.core.errors import require
from vidrep.core.progress import say
from vidrep.data.geometry import Shape
from vidrep.data.observations import ObservationSpec
from vidrep.nn.networks.base import Network
from vidrep.nn.training_data import TrainingData
from vidrep.nn.whitening import softly_standardising
from vidrep.pixel_art.shades import SHADES, Shades

SKETCH_SHARE = 3 / 16  # of the features
MOST_LINES = 512
LINE_FLOOR = 0.1  # so that a shade that is seldom drawn is not blown up


class Tallies(Network):
    """Most features read each shade's tallies by row and column. The rest read a sketch, which
    has what the tallies blur, such as the digits of a score."""

    line_scale: Tensor
    sketch_scale: Tensor

    def __init__(self, shape: Shape, features: int) -> None:
        super().__init__()
        height, width, _ = shape
        require(
            height + width <= MOST_LINES,
            f"The tallies network takes up to {MOST_LINES} rows and columns together, and the "
            f"frames have {height}x{width}. Crop them, or choose another --architecture.",
        )
        self.shades, few = Shades(height, width), max(1, round(SKETCH_SHARE * features))
        self.from_lines = nn.Linear(SHADES * (height + width), features - few, bias=False)
        self.from_sketch = nn.Linear(self.shades.sketch_size, few, bias=False)
        self.register_buffer("line_scale", torch.ones(self.from_lines.in_features))
        self.register_buffer("sketch_scale", torch.ones(self.shades.sketch_size))

    @staticmethod
    def check_observation_spec(observation: ObservationSpec, scaling: str) -> None:
        require(
            scaling == "raw" and observation.is_one_frame,
            "The tallies network reads one raw frame of one camera. Use it in `pretrain`, with "
            "--preset sprites and without --inputs, --history, --vector or a second --camera.",
        )

    def adapt_to_data(self, data: TrainingData) -> None:
        """Find the shades and their scales in unmasked frames. The weights stay as they are."""
        frames = data.sample()
        if (count := self.shades.fit(frames)) > SHADES:
            say(
                f"These frames have too many shades for the tallies network: about {count} each, "
                f"and it tells {SHADES} apart. It is made for pixel art that was not compressed or "
                "resized. For other video, use --objective forward or foreground."
            )
        rows, columns, sketch = map(
            torch.cat, zip(*map(self.shades, frames.split(64)), strict=True)
        )
        self.line_scale.copy_(equalising(unit(rows), unit(columns)))
        self.sketch_scale.copy_(softly_standardising(sketch.var(dim=0, correction=0), torch.sum))

    def lines(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Return what `from_lines` reads, which has a total variance of about 1."""
        return joined(unit(rows), unit(columns)) * self.line_scale

    def forward(self, frames: Tensor) -> Tensor:
        rows, columns, sketch = self.shades(frames)
        lines, sketch = self.lines(rows, columns), sketch * self.sketch_scale
        return torch.cat([self.from_lines(lines), self.from_sketch(sketch)], dim=1)


def unit(lines: Tensor) -> Tensor:
    """Shorten each shade's [N, SHADES, lines], so that a wall counts for no more than a ball."""
    lengths: Tensor = lines.norm(dim=2, keepdim=True)
    return lines / lengths.clamp(min=1)


def joined(rows: Tensor, columns: Tensor) -> Tensor:
    return torch.cat([rows.flatten(1), columns.flatten(1)], dim=1)


def equalising(rows: Tensor, columns: Tensor) -> Tensor:
    """Return the scales of `joined` that give every shade about the same variance on each axis."""
    variances = [each.var(dim=0, correction=0)[None] for each in (rows, columns)]
    scale = joined(*((x.sum(2, keepdim=True) + LINE_FLOOR).rsqrt().expand_as(x) for x in variances))
    return scale[0] / (joined(*variances) * scale**2).sum().sqrt().clamp(min=1e-6)


NETWORK = Tallies
