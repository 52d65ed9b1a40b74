"""The two ways to dim what a dataset's recordings do not share, each fitted when first needed."""

from functools import cached_property
from typing import Literal

import torch
from torch import nn

from vidrep.core.devices import seeded
from vidrep.data.dataset import Frames
from vidrep.data.splits import Spans
from vidrep.nn.foreground import Foreground
from vidrep.nn.recurrence import episode_samples, shared_chances
from vidrep.nn.shared_colours import SharedColours

# Counting colours costs almost nothing and gives sharp edges. The mask survives changes of colour.
Dimming = Literal["plain", "foreground", "mask"]


class Dimmers:
    """For one camera."""

    def __init__(self, frames: Frames, spans: Spans, seed: int) -> None:
        self._frames, self._spans, self._seed = frames, spans, seed

    def of(self, dimming: Dimming) -> nn.Module:
        return self._mask if dimming == "mask" else self._colours[0]

    @property
    def dimmed_share(self) -> float:
        """The share of the pixels in colours that episodes do not share."""
        return self._colours[1]

    @cached_property
    def _colours(self) -> tuple[SharedColours, float]:
        colours = SharedColours(self._frames.shape[3])
        return colours, colours.fit(episode_samples(self._frames, self._spans))

    @cached_property
    def _mask(self) -> Foreground:
        episodes, (_, height, width, channels) = (
            episode_samples(self._frames, self._spans),
            self._frames.shape,
        )
        with seeded(self._seed), torch.enable_grad():
            mask = Foreground((height, width, channels))
            mask.fit(torch.cat(episodes), torch.cat(shared_chances(episodes)))
        return mask
