"""Learn, without labels, which pixels show what all recordings share.

Counts (`shared_chances`) give rough targets. A table of colours and a small network that sees each
pixel's surroundings and place are fitted to them. Half of the frames are tinted meanwhile, so the
network comes to know a shared thing by its shape too, where its colour cannot be trusted.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, pad

from vidrep.data.geometry import Shape
from vidrep.nn.foreground.counts import LEVELS, colour_codes, episode_samples, shared_chances
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import to_float

PATCH, HIDDEN = 4, 32
UPDATES, BATCH_PIXELS = 400, 65_536
TINT = 0.12
# Counts understate a thing whose colour varies, so a chance of 1 in 4 is enough to keep a pixel.
BIAS, SHARPNESS = 1.1, 2.0
SURE = 0.99  # what the table of colours has beyond this chance is a rare thing's emphasis


class LearntMask(nn.Module):
    """Frames [N, H, W, C] of one shape to a weight from 0 to 1 for each pixel: [N, H, W, 1]."""

    colours: Tensor
    palette: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.register_buffer("colours", torch.zeros(LEVELS ** shape[2]))
        levels = torch.meshgrid([torch.linspace(-2, 2, LEVELS)] * shape[2], indexing="ij")
        self.register_buffer("palette", torch.stack(levels, -1).flatten(0, -2), persistent=False)
        self.patches = nn.Conv2d(shape[2] + 1, HIDDEN, 2 * PATCH, PATCH, PATCH // 2)
        grid = [math.ceil(side / PATCH) for side in shape[:2]]
        self.places = nn.Parameter(torch.zeros(*grid, HIDDEN))
        self.context = nn.Sequential(
            *(nn.ReLU(), nn.Linear(HIDDEN, HIDDEN)), *(nn.ReLU(), nn.Linear(HIDDEN, PATCH**2))
        )
        self.requires_grad_(False)

    def forward(self, frames: Tensor) -> Tensor:
        return (SHARPNESS * (self._logits(frames) + BIAS)).sigmoid()[..., None]

    def emphasis(self, frames: Tensor) -> Tensor:
        """Return [..., 1]: 1 for each pixel, and more for a thing that few episodes show."""
        table, codes = (self.colours.exp() * (1 - SURE) / SURE).clamp(min=1), colour_codes(frames)
        return table.index_select(0, codes.flatten()).view(*codes.shape, 1)

    def adapt_to_data(self, data: TrainingData) -> None:
        episodes = episode_samples(data)
        self.fit(torch.cat(episodes), torch.cat(shared_chances(episodes)))

    @torch.enable_grad()
    def fit(self, frames: Tensor, chances: Tensor) -> None:
        """Learn from uint8 frames and their pixels' `shared_chances`, and then stay fixed."""
        codes, kinds = colour_codes(frames).flatten(), len(self.colours)
        kept = torch.bincount(codes, chances.flatten(), kinds)
        mean = kept / (torch.bincount(codes, minlength=kinds) + 1)
        self.colours.copy_(mean.logit(1 - SURE) + mean.clamp(min=1).log())
        optimiser = torch.optim.Adam(self.requires_grad_().parameters(), 0.01, fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, UPDATES)
        size = min(16, max(2, BATCH_PIXELS // chances[0].numel()))
        for rows in torch.randint(len(frames), (UPDATES, size)):
            tints = TINT * (2 * torch.rand(size, 1, 1, frames.shape[3]) - 1)
            tints[::2] = 0
            logits = self._logits(to_float(frames[rows]) + tints)
            optimiser.zero_grad()
            targets, weights = chances[rows].clamp(max=1), chances[rows].clamp(min=1)
            torch.autograd.backward(binary_cross_entropy_with_logits(logits, targets, weights))
            optimiser.step()
            decay.step()
        self.requires_grad_(False)

    def _logits(self, frames: Tensor) -> Tensor:
        height, width = frames.shape[1:3]
        codes = colour_codes(frames)
        # Looking all of a pixel's channels up at once is much faster than interleaving them.
        table = torch.cat([self.palette, self.colours[:, None] / 3], dim=1)
        seen = embedding(codes, table).permute(0, 3, 1, 2)
        prior = self.colours.index_select(0, codes.flatten()).view(codes.shape)
        if height % PATCH or width % PATCH:
            seen = pad(seen, (0, -width % PATCH, 0, -height % PATCH))
        hidden = self.patches(seen).permute(0, 2, 3, 1) + self.places
        context = self.context(hidden).unflatten(3, (PATCH, PATCH)).transpose(2, 3)
        logits: Tensor = prior + context.flatten(3).flatten(1, 2)[:, :height, :width]
        return logits
