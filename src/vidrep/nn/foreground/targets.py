"""Frames with their distractors painted over, as the target of a pixel loss.

Merely leaving a distractor's pixels out of the loss would not do: before a video background, a
decoder could then paint the agent's colour everywhere. So they become the place's usual kept look.
Yet paint still shows where a distractor was. So it counts for the square of the share of pixels
that are left out: almost fully for a whole background, and hardly at all for a few objects.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vidrep.data.geometry import Geometry
from vidrep.nn.foreground.counts import episode_samples, shared_chances
from vidrep.nn.foreground.mask import LearntMask
from vidrep.nn.preprocess import Preprocess
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import spread, to_float

FEWEST_EPISODES = 3
LEAST_LEFT_OUT = 0.02  # of the pixels
LEAST_CHANGE = 0.03  # of the frames' deviation, that the kept pixels must have
FILL_VALUES = 12_000_000


class KeptPixels(nn.Module):
    """For one camera. Until a fit has found something to leave out, it keeps everything."""

    fill: Tensor
    left_out: Tensor
    """The share of the pixels."""

    def __init__(self, geometry: Geometry, history: int = 1) -> None:
        super().__init__()
        self.foreground = LearntMask(geometry.shape)
        self.standardise = Preprocess(Geometry(geometry.shape), history=history)
        self.register_buffer("fill", torch.zeros(geometry.shape))
        self.register_buffer("left_out", torch.zeros(()))
        self.used = False
        self.register_load_state_dict_post_hook(_note_use)  # type: ignore[no-untyped-call]

    def adapt_to_data(self, data: TrainingData) -> str | None:
        """Learn what the episodes share. If that cannot be used, return why."""
        if len(data.spans) < FEWEST_EPISODES:
            return f"It takes {FEWEST_EPISODES} recordings to see what they share"
        episodes = episode_samples(data)
        sample, chances = torch.cat(episodes), torch.cat(shared_chances(episodes))
        if 1 - chances.clamp(max=1).mean() < LEAST_LEFT_OUT:
            return "The recordings all look alike, so nothing marks a distractor"
        self.foreground.fit(sample, chances)
        sample = sample[:: -(-sample.numel() // FILL_VALUES)]
        weights = self.foreground(sample)
        self.fill.copy_((weights * to_float(sample)).median(dim=0).values)
        self.standardise.fit(painted := self.fill.lerp(to_float(sample), weights))
        if painted.var(dim=0).sum() < LEAST_CHANGE**2 * to_float(sample).var(dim=0).sum():
            return "The recordings share nothing that moves"
        self.left_out.copy_(1 - weights.mean())
        self.used = True
        return None

    def forward(self, frames: Tensor) -> Tensor:
        """Paint over frames [..., H, W, C] of the stored size. The result runs from 0 to 1."""
        return self._painted(frames)[0] if self.used else to_float(frames)

    def error(self, decoded: Tensor, frames: Tensor) -> Tensor:
        """Return the mean squared error of standardised frames [N, H, W, C] that were decoded."""
        painted, weights = self._painted(frames)
        weights = weights * self.foreground.emphasis(frames)
        if weights.ndim == 5:  # a history, which is folded into the channels
            weights = weights[..., :1].amin(dim=1)
        errors: Tensor = decoded - self.standardise(painted)
        paint = self.left_out**2
        return (errors * errors * weights.mul_(1 - paint).add_(paint)).mean()

    def _painted(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.foreground(frames.flatten(0, -4)).view(*frames.shape[:-1], 1).float()
        weights = spread(weights, frames.shape[-1])
        return self.fill.lerp(to_float(frames), weights), weights

    def shown(self, frames: Tensor) -> Tensor:
        """Return RGB frames [N, H, W, 3], with what is left out faint under magenta stripes."""
        pixels = to_float(frames).expand(-1, -1, -1, 3)
        rows, columns = (torch.arange(side) for side in frames.shape[1:3])
        stripes = ((rows[:, None] + columns) // 2 % 2)[..., None] * torch.tensor([0.3, 0, 0.3])
        return (0.2 * pixels + stripes).lerp(pixels, self.foreground(frames))


def stored_kept_pixels(heads: Mapping[str, Tensor], geometry: Geometry) -> KeptPixels | None:
    """Find the first camera's among a run's heads, if the run left any pixels out."""
    prefix = "kept.0."
    own = {k.removeprefix(prefix): x for k, x in heads.items() if k.startswith(prefix)}
    if not own.get("left_out"):
        return None
    kept = KeptPixels(geometry)
    kept.load_state_dict(own)
    return kept


def _note_use(kept: KeptPixels, _: object) -> None:
    kept.used = bool(kept.left_out)
