"""What an objective is: heads, a loss, and the window of frames that it needs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidrep.core import ranks
from vidrep.core.limits import Count
from vidrep.data.dataset import Dataset
from vidrep.data.windows import Window
from vidrep.nn.encoder import Encoder, Observation
from vidrep.nn.training_data import TrainingData
from vidrep.noise.spec import Mask


@dataclass(frozen=True)
class Batch:
    observations: dict[str, Tensor]
    """Every camera and input, laid out as `frames`."""
    gap: Tensor
    """[B]: k, the steps from each frame to the next."""
    columns: dict[str, Tensor]
    """The window's columns at the anchor, each [B, ...]."""
    unmasked_anchor: Tensor | None = None
    """For an objective with an `anchor_mask`: the anchor before that, as uint8 or floats."""
    labelled: "Batch | None" = None
    """For an objective with a `labelled_window`: half as many samples of that."""

    @property
    def frames(self) -> Tensor:
        """The first camera, [frames of the window, B, H, W, C]: floats from 0 to 1, with any
        per-sample noise. Where the encoder reads a history, that axis follows B."""
        return next(iter(self.observations.values()))

    def at(self, place: int) -> Observation:
        """Return what the encoder reads at one place in the window: a tensor, or a mapping."""
        if len(self.observations) == 1 and self.frames.ndim >= 5:
            return self.frames[place]
        return self.named(place)

    def named(self, place: int) -> dict[str, Tensor]:
        """The same, always as a mapping."""
        return {name: each[place] for name, each in self.observations.items()}

    @staticmethod
    def gather(values: Tensor, dim: int = 0) -> Tensor:
        """Join the samples of all devices along `dim`, for a loss that compares samples."""
        return ranks.gathered(values, dim)

    @property
    def anchor(self) -> Observation:
        return self.at(0)

    @property
    def future(self) -> Observation:
        return self.at(-1)


class Objective(nn.Module):
    """Subclass this: make the heads in `build`, and compute the loss in `loss`."""

    @dataclass(frozen=True)
    class Options:
        """Override this with a dataclass of options, which users set with `--set name=value`."""

    window: Window = Window()
    labelled_window: Window | None = None
    """A second window, drawn beside the first, for columns that only some episodes have."""
    trains: ClassVar[bool] = True
    anchor_mask: ClassVar[Mask | None] = None
    """If set, masks fall on the anchor alone, and this one applies where the user gives none."""

    def __init__(self, options: Any, encoder: Encoder, dataset: Dataset) -> None:
        super().__init__()
        self.options = options
        self.build(encoder, dataset)

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        """Make the heads, and set `self.window`. Do not keep the encoder."""

    def adapt_to_data(self, encoder: Encoder, data: TrainingData) -> None:
        """Fit whatever is not learnt by gradients to the training data, before the first update."""

    def pixels_left_out(self) -> dict[str, float]:
        """Return, by camera, the share of the pixels that the loss takes for distractors."""
        return {}

    def loss(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        """Return scalars by name. `loss` is minimised, and all are logged."""
        raise NotImplementedError

    def forward(self, encoder: Encoder, batch: Batch) -> dict[str, Tensor]:
        return self.loss(encoder, batch)


@dataclass(frozen=True)
class GapOptions:
    gap: Count = 6
    """K: the future frame is k steps after the anchor, with k uniform on 1..K."""
    fixed_gap: bool = False
    """Always use k = K."""

    def window(self, *columns: str) -> Window:
        return Window(2, (self.gap if self.fixed_gap else 1, self.gap), columns)

    def with_gap(self, features: Tensor, batch: Batch) -> Tensor:
        """Append k, one-hot: [B, D] to [B, D + K]."""
        one_hot = nn.functional.one_hot(batch.gap - 1, self.gap)
        return torch.cat([features, one_hot.to(features.dtype)], dim=1)


def latest(frames: Tensor) -> Tensor:
    """Drop any axis of history from frames [B, ...]: [B, H, W, C]."""
    return frames[:, -1] if frames.ndim == 5 else frames


def encode_window(encoder: nn.Module, batch: Batch) -> Tensor:
    """Encode every frame of the batch in one pass: [window.frames, B, D]."""
    features: Tensor = encoder({n: x.flatten(0, 1) for n, x in batch.observations.items()})
    return torch.unflatten(features, 0, batch.frames.shape[:2])
