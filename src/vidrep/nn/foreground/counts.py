"""Count what recordings share. These rough estimates are what `LearntMask` learns from.

An episode's pixels are a mixture of what every episode has and of its own distractors. So if a kind
of pixel has the frequency f in this episode, and q even in episodes where it is rare, the chance
that such a pixel is shared is q / f. Two kinds are counted, and either is enough: an exact colour
anywhere, and a rough colour in one part of the frame. The second survives changes of lighting.

That rule would drop a key that many episodes never show. So a pixel is also kept if its colour
recurs in far more episodes than the colours of the distractors do.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vidrep.data.splits import some_frames_of
from vidrep.nn.training_data import TrainingData

LEVELS, ROUGH_LEVELS = 32, 8  # for each channel
BLUR = 0.8  # rough levels
CELLS = 16  # along each side
QUANTILE = 0.15  # of the episodes
GAIN = 3.0  # a kind whose frequency varies only this much is kept whole
RECURRING_LEVELS = 16  # compression spreads a small thing's colour over several finer ones
RECURS_MORE = 2.0  # times as often as a distractor
FEWEST, MOST = 0.12, 0.3  # of the episodes; where it would take more, recurring says too little
KEPT = 0.25  # the chance from which the mask keeps a pixel anyway
EPISODES, PIXELS = 128, 131_072  # the most that are counted; the second for each episode


def episode_samples(data: TrainingData) -> list[Tensor]:
    """Draw some frames from each of some episodes."""
    frames, spans = data.frames, data.spans
    rng, count = np.random.default_rng(0), math.ceil(PIXELS / math.prod(frames.shape[1:3]))
    chosen = (some_frames_of(each[None], count, rng) for each in rng.permutation(spans)[:EPISODES])
    return [torch.from_numpy(frames[each]) for each in chosen]


def colour_codes(frames: Tensor, levels: int = LEVELS) -> Tensor:
    """Number the colours of frames [..., C], which are uint8 or floats from 0 to 1."""
    if frames.dtype != torch.uint8:
        frames = (frames * 255 + 0.5).clamp(0, 255).byte()
    # Shifting is far faster than dividing, but ONNX shifts no tensor by a number.
    step = 256 // levels
    coarse = (
        frames.int() // step if torch.compiler.is_exporting() else frames >> (step.bit_length() - 1)
    )
    codes, *rest = coarse.unbind(-1)
    codes = codes.int()
    for each in rest:
        codes = each.int().add(codes, alpha=levels)
    return codes


def shared_chances(episodes: Sequence[Tensor]) -> list[Tensor]:
    """From uint8 frames [n, H, W, C] of each episode, to each pixel's chance [n, H, W].

    A thing that only one episode in k shows gets k, as it has to be learnt from fewer frames.
    """
    height, width, channels = episodes[0].shape[1:]
    exact = [colour_codes(each) for each in episodes]
    by_colour = _ratios(frequencies(exact, LEVELS**channels))
    rows, columns = (torch.arange(side) * CELLS // side for side in (height, width))
    offsets = ((rows[:, None] * CELLS + columns) * ROUGH_LEVELS**channels).int()
    rough = [colour_codes(each, ROUGH_LEVELS) + offsets for each in episodes]
    counted = frequencies(rough, CELLS**2 * ROUGH_LEVELS**channels)
    by_place = _ratios(_blurred(counted.view(-1, *[ROUGH_LEVELS] * channels)).view_as(counted))
    chances = [
        torch.maximum(by_colour[number][exact[number]], by_place[number][rough[number]])
        for number in range(len(episodes))
    ]
    return _with_recurring(episodes, chances)


def _with_recurring(episodes: Sequence[Tensor], chances: list[Tensor]) -> list[Tensor]:
    codes = [colour_codes(each, RECURRING_LEVELS) for each in episodes]
    shares = frequencies(codes, RECURRING_LEVELS ** episodes[0].shape[3]).T.contiguous()
    scarcer = torch.searchsorted(shares.sort().values, shares / GAIN).T
    recurrences = [1 - own[each] / len(codes) for own, each in zip(scarcer, codes, strict=True)]
    sums = torch.stack(
        [
            torch.stack([(recurs * (1 - chance)).sum(), (1 - chance).sum() + 1e-6])
            for recurs, chance in zip(recurrences, chances, strict=True)
        ]
    )
    # An episode's own distractors count too, or a background that several have would be kept.
    usual = (sums[:, 0] / sums[:, 1]).clamp(min=sums[:, 0].sum() / sums[:, 1].sum())
    needed = (RECURS_MORE * usual).clamp(min=FEWEST)
    return [
        chance.where((recurs <= least) | (chance >= KEPT), 1 / recurs) if least < MOST else chance
        for chance, recurs, least in zip(chances, recurrences, needed, strict=True)
    ]


def frequencies(codes: Sequence[Tensor], kinds: int) -> Tensor:
    return torch.stack([torch.bincount(x.flatten(), minlength=kinds) / x.numel() for x in codes])


def _ratios(shares: Tensor) -> Tensor:
    rare = shares.kthvalue(int(QUANTILE * len(shares)) + 1, dim=0).values
    return (GAIN * rare / (shares + 1e-12)).clamp(max=1)


def _blurred(counts: Tensor) -> Tensor:
    levels = torch.arange(ROUGH_LEVELS)
    kernel = (-((levels[:, None] - levels) / BLUR).square() / 2).exp()
    for _ in range(counts.ndim - 1):
        counts = (counts @ kernel).movedim(-1, 1)
    return counts.contiguous()
