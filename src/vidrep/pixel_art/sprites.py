"""vidrep's own recipe for pixel art: keep the exact place of everything that is drawn.

From the tallies of a frame, with any mask, the vector must linearly predict the steps from line to
line in the tallies of the whole frame. Steps mark where an object begins and ends, which the
tallies themselves would blur. With a linear network that is a reduced-rank regression, which has
an exact solution. The sketch's features are its principal components.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from vidrep.core.errors import require
from vidrep.core.progress import progress
from vidrep.data.dataset import Dataset
from vidrep.data.frames import Frames
from vidrep.nn.encoder import Encoder
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Objective
from vidrep.pixel_art.reduced_rank import Regression
from vidrep.pixel_art.tallies import Tallies, equalising, joined, unit

FRAMES = 24_000
SURVEY_FRAMES = 4096  # these find what varies at all, and the sketch's components
BATCH = 512
LEAST_SHARE = 0.002  # of the frames; a shade that is in a line less often is not read there


class Sprites(Objective):
    trains = False

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        require(
            isinstance(encoder.network, Tallies) and encoder.quantiser is None,
            "sprites solves for the weights of the tallies network, with no bottleneck. Leave out "
            "--preset, --architecture and --vq, or choose another objective.",
        )

    def adapt_to_data(self, encoder: Encoder, data: TrainingData) -> None:
        with torch.no_grad(), data.seeded("components"):
            self._solve(encoder, data.frames, data.some_frames(FRAMES), data.noise)

    def _solve(
        self, encoder: Encoder, frames: Frames, numbers: NDArray[np.int64], noise: Noise
    ) -> None:
        network = encoder.network
        assert isinstance(network, Tallies)

        def batches(chosen: NDArray[np.int64]) -> Iterator[Tensor]:
            for start in range(0, len(chosen), BATCH):
                yield torch.from_numpy(frames[chosen[start : start + BATCH]]).to(encoder.device)

        survey = (network.shades(x) for x in batches(numbers[:: -(-len(numbers) // SURVEY_FRAMES)]))
        rows, columns, sketch = map(torch.cat, zip(*survey, strict=True))
        _fit_sketch(network.from_sketch.weight, sketch * network.sketch_scale)
        steps = _steps(rows), _steps(columns)
        read, wanted = _in_use(joined(rows, columns)), _in_use(joined(*steps))
        require(
            len(read), "Nothing moves in these frames. Check them with `vidrep info --preview`."
        )
        scale, regression = equalising(*steps)[wanted], Regression()
        with progress("Solving sprites", len(numbers), "frames") as advance:
            for whole in batches(numbers):
                rows, columns, _ = network.shades(whole)
                targets = joined(_steps(rows), _steps(columns))[:, wanted] * scale
                if noise != Noise():
                    seen = corrupt(whole, noise, torch.default_generator)
                    rows, columns, _ = network.shades(seen)
                regression.add(network.lines(rows, columns)[:, read], targets)
                advance(len(whole))
        weights = regression.directions(network.from_lines.out_features)
        network.from_lines.weight.zero_()[: len(weights), read] = weights


def _steps(lines: Tensor) -> Tensor:
    return unit(pad(lines, (1, 0)).diff())


def _in_use(values: Tensor) -> Tensor:
    used = ((values != 0).float().mean(dim=0) >= LEAST_SHARE) & (values.var(dim=0) > 0)
    return used.nonzero()[:, 0]


def _fit_sketch(weight: Tensor, sketch: Tensor) -> None:
    count = min(len(weight), *sketch.shape)
    _, spread, axes = torch.pca_lowrank(sketch.cpu(), q=min(2 * count, *sketch.shape))
    deviation = (spread[:count].square().mean() / len(sketch)).sqrt().clamp(min=1e-6)
    weight.zero_()[:count] = axes[:, :count].T / deviation
