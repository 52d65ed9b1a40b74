"""From a frame as the agent sees it to the network's input."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from vidrep.core.errors import VidrepError
from vidrep.data.components import Component, Components
from vidrep.data.geometry import LUMA, Geometry, describe
from vidrep.nn.coding import Coordinates
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import spread, to_float

Scaling = Literal["raw", "centred", "unmasked"]
MOTION_GAIN = 2.0  # changes between frames are small beside the frames themselves
RUN = 8  # pixels
CONVERTED = 1 << 20  # pixels at a time, since large frames take four times the room as floats


class Preprocess(nn.Module):
    """Repeat the import's crop, resize, padding and grey conversion, then standardise.

    A history of frames is folded into the channels, as the changes from each frame to the next and
    then the latest frame. `shape` is that of the result.
    """

    mean: Tensor
    std: Tensor
    layouts: Tensor
    mixes: Tensor
    fold: Tensor

    def __init__(
        self,
        geometry: Geometry,
        scaling: Scaling = "centred",
        history: int = 1,
        foreground: Any = None,
    ) -> None:
        """`foreground` gives each pixel a weight, by which it is multiplied first."""
        super().__init__()
        self.stored, self.scaling, self.history = geometry.shape, scaling, history
        self.shape = (*self.stored[:2], history * self.stored[2])
        self.foreground = foreground
        self._geometry, self.accepted = geometry, geometry.accepted
        self.register_buffer("mean", torch.zeros(geometry.shape))
        self.register_buffer("std", torch.ones(()))
        steps = MOTION_GAIN * (torch.ones(history - 1).diag(-1) - torch.eye(history))
        steps[-1, -1] = 1
        self.register_buffer("fold", steps.kron(torch.eye(self.stored[2])), persistent=False)
        layouts, mixes = [], []
        for height, width, channels in self.accepted:
            stored = (height, width, channels) == self.stored
            applied = Geometry(self.stored) if stored else geometry
            kept, placed = applied.cropped(height, width), applied.placed(height, width)
            rows = (kept.y, kept.height, placed.y, placed.height)
            columns = (kept.x, kept.width, placed.x, placed.width)
            layouts.append([height, width, channels, *rows, *columns])
            mixes.append(_channel_mix(channels, self.stored[2]))
        self.register_buffer("layouts", torch.tensor(layouts).float(), persistent=False)
        self.register_buffer("mixes", torch.stack(mixes), persistent=False)

    def check(self, shape: Sequence[int]) -> None:
        """Refuse frames of a shape that this encoder has not been made for."""
        if tuple(shape) not in self.accepted:
            raise VidrepError(
                f"The frames are {describe(tuple(shape))}, and this encoder takes "
                f"{' or '.join(map(describe, self.accepted))}, laid out [N, H, W, C]. Import the "
                "data as the encoder's own was, or pretrain on frames like these."
            )

    def adapt_to_data(self, data: TrainingData) -> None:
        if self.foreground is not None:
            self.foreground.adapt_to_data(data)
        self.fit(data.sample())

    def fit(self, frames: Tensor) -> None:
        """Take the background, and one deviation for all pixels, from stored `frames`."""
        if self.scaling == "raw":
            return
        pixels = self._kept(frames)
        self.mean.copy_(self._background(frames, pixels))
        self.std.copy_((pixels - self.mean).square().mean().sqrt().clamp(min=1 / 255))

    def forward(self, frames: Tensor | Mapping[str, Tensor]) -> Tensor:
        """Standardise frames [N, history, H, W, C] of any accepted shape, to [N, *shape].

        A history of 1 needs no axis. Of a batch's mapping, the first camera is taken.
        """
        frames = frames if isinstance(frames, Tensor) else next(iter(frames.values()))
        if self.history == 1 and (frames.ndim == 4 or frames.shape[1] == 1):
            return self._standardised(frames if frames.ndim == 4 else frames[:, 0])
        if frames.ndim != 5 or frames.shape[1] != self.history:
            raise VidrepError(
                f"Frames [N, {self.history}, H, W, C] are needed, with the latest last, and these "
                f"have shape {tuple(frames.shape)}. Give each its history, or encode an episode."
            )
        return self._with_history(self.at_stored_size(frames.flatten(0, 1)))

    def _background(self, frames: Tensor, pixels: Tensor) -> Tensor:
        return pixels.mean(dim=0)

    def _with_history(self, frames: Tensor) -> Tensor:
        scale = self.std * (255 if frames.dtype == torch.uint8 else 1)
        background = pad(self.mean / self.std, (self.shape[2] - self.stored[2], 0))
        if _is_mixed(frames) and frames.dtype == torch.uint8 and self.foreground is None:
            return self._folded_levels(frames).div_(scale.bfloat16()).sub_(background.bfloat16())
        # Arithmetic on whole planes, and one product that also interleaves them, is three times as
        # fast as working on pixels of a few values each.
        planes = frames.permute(0, 3, 1, 2).contiguous()
        values = planes.float()
        if self.foreground is not None:
            values = values * self.foreground(planes.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return self._folded(values, self.fold / scale).sub_(background)

    def _folded(self, planes: Tensor, matrix: Tensor) -> Tensor:
        """[N * history, C, H, W] to [N, *shape]."""
        rows = planes.view(-1, self.shape[2], self.shape[0] * self.shape[1]).transpose(1, 2)
        with (
            torch.autocast(planes.device.type, enabled=False)
            if _is_mixed(planes)
            else nullcontext()
        ):
            return (rows @ matrix).view(-1, *self.shape)

    def _folded_levels(self, frames: Tensor) -> Tensor:
        """The same from uint8 frames [N * history, H, W, C], whose levels bfloat16 holds exactly.

        Its products are so cheap that runs of pixels can be interleaved where they lie.
        """
        run, channels = math.gcd(RUN, self.stored[1]), self.stored[2]
        fold = self.fold.view(self.history, 1, channels, 1, -1)
        matrix = fold * torch.eye(run, device=fold.device)[:, None, :, None]
        runs = frames.reshape(len(frames) // self.history, self.history, -1, run * channels)
        rows = (
            runs.transpose(1, 2)
            .to(torch.bfloat16, memory_format=torch.contiguous_format)
            .flatten(2)
        )
        return (rows @ matrix.flatten(3).flatten(0, 2)).view(-1, *self.shape)

    def restore(self, standardised: Tensor) -> Tensor:
        """Return the latest frame, from 0 to 1."""
        return standardised[..., -self.stored[2] :] * self.std + self.mean

    def at_stored_size(self, frames: Tensor) -> Tensor:
        """Return frames [N, H, W, C] unchanged if they have the stored shape, else as floats."""
        if torch.compiler.is_exporting():
            return self._resized_by_products(to_float(frames)) if self.accepted[1:] else frames
        self.check(frames.shape[1:])
        return frames if frames.shape[1:] == self.stored else self._resized(frames)

    def _kept(self, frames: Tensor) -> Tensor:
        pixels = to_float(frames)
        if self.foreground is None:
            return pixels
        return pixels * spread(self.foreground(frames), frames.shape[-1])

    def _standardised(self, frames: Tensor) -> Tensor:
        pixels = self._kept(self.at_stored_size(frames))
        return pixels if self.scaling == "raw" else self._centred(pixels)

    def _centred(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean).div_(self.std)

    def _resized(self, frames: Tensor) -> Tensor:
        _, height, width, channels = frames.shape
        kept, place = self._geometry.cropped(height, width), self._geometry.placed(height, width)
        planes = frames.narrow(1, kept.y, kept.height).narrow(2, kept.x, kept.width).movedim(3, 1)
        small = [
            interpolate(
                to_float(each), (place.height, place.width), mode="bilinear", antialias=True
            )
            for each in planes.split(max(1, CONVERTED // (height * width)))
        ]
        mix = self.mixes[self.accepted.index((height, width, channels)), :channels]
        right, below = self.shape[1] - place.x - place.width, self.shape[0] - place.y - place.height
        return pad(torch.cat(small).movedim(1, 3) @ mix, (0, 0, place.x, right, place.y, below))

    def _resized_by_products(self, frames: Tensor) -> Tensor:
        # The same, more slowly. The weights come from the shape by tensor operations alone, so one
        # exported graph serves every accepted shape, in any runtime.
        height, width, channels = (_count(self.std, size) for size in frames.shape[1:])
        shape = torch.stack([height.max(), width.max(), channels.max()]) + 1
        differs = (self.layouts[:, :3] - shape).abs().sum(dim=1)
        # For any other shape this index is out of range, so an exported model fails loudly.
        index = (differs.argmin() + len(self.accepted) * (differs.min() > 0))[None]
        layout, mix = self.layouts.index_select(0, index)[0], self.mixes.index_select(0, index)[0]
        rows = _bilinear(height, self.shape[0], layout[3:7])
        columns = _bilinear(width, self.shape[1], layout[7:11])
        frames = (rows @ frames.flatten(2)).unflatten(2, frames.shape[2:])
        return columns @ (frames @ mix.index_select(0, channels.long()))


def _is_mixed(values: Tensor) -> bool:
    return values.device.type != "meta" and torch.is_autocast_enabled(values.device.type)


def _count(like: Tensor, size: int) -> Tensor:
    """Return 0, 1, ... without naming a device, which would tie an exported model to it."""
    one = like if like.ndim == 0 else like[0]
    return one.expand(size).mul(0).add(1).cumsum(0) - 1


def _bilinear(pixels: Tensor, size: int, layout: Tensor) -> Tensor:
    """Return the weights [size, len(pixels)] of an antialiased bilinear resize along one axis."""
    kept_from, kept, placed_from, placed = layout.unbind()
    source = pixels - kept_from + 0.5
    target = _count(pixels, size)[:, None] - placed_from + 0.5
    scale = kept / placed
    weights = (1 - (source - target * scale).abs() / scale.clamp(min=1)).clamp(min=0)
    weights = weights * ((source > 0) & (source < kept) & (target > 0) & (target < placed))
    return weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-9)


def _channel_mix(given: int, stored: int) -> Tensor:
    """Return [4, stored]: how much of each given channel goes into each stored one."""
    mix = torch.zeros(4, stored)
    if given == 1:
        mix[0] = 1
    elif stored == 1:
        mix[:3, 0] = torch.tensor(LUMA)
    else:
        mix[:stored] = torch.eye(stored)
    return mix


class Standardise(nn.Module):
    """The same for inputs: [N, history, size] to [N, history * width], each with variance 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, size: int, history: int, components: Components | None) -> None:
        super().__init__()
        self.name, self.size, self.history = name, size, history
        self.coordinates = Coordinates(components or (Component(name),) * size)
        self.width = self.coordinates.size
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("std", torch.ones(self.width))

    def adapt_to_data(self, data: TrainingData) -> None:
        values = self.coordinates(data.sample())
        spread = values.std(dim=0, correction=0)
        self.mean.copy_(values.mean(dim=0))
        self.std.copy_(torch.where(spread > 1e-6 * (1 + values.abs().amax(dim=0)), spread, 1))

    def forward(self, values: Tensor) -> Tensor:
        shape = tuple(values.shape[1:])
        if shape != (self.history, self.size) and (self.history, *shape) != (1, self.size):
            raise VidrepError(
                f"The input {self.name!r} has shape {shape}, and {self.history} step(s) of "
                f"{self.size} numbers are needed. Give it as the training data had it."
            )
        coordinates: Tensor = self.coordinates(values)
        return ((coordinates - self.mean) / self.std).flatten(1)
