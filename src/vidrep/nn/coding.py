"""Coordinates in which near values lie near each other, so that a mean of good values is good.

An angle becomes its cosine and sine. A quaternion q becomes the entries of q qᵀ, which -q shares.
A target for an input becomes its distance from that input.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vidrep.data.components import Components


class Coordinates(nn.Module):
    """[..., components] to [..., size]: plain numbers, cosines, sines, and then the products."""

    plain: Tensor
    angles: Tensor
    quaternions: Tensor
    order: Tensor
    lows: Tensor
    turns: Tensor

    def __init__(self, components: Components) -> None:
        super().__init__()
        kinds = [each.kind if each.kind in ("angle", "quaternion") else "" for each in components]
        plain, angles, quaternions = (
            [place for place, own in enumerate(kinds) if own == kind]
            for kind in ("", "angle", "quaternion")
        )
        ends = torch.tensor([each.turn for each in components if each.turn]).view(-1, 2)
        buffers = {
            "plain": torch.tensor(plain, dtype=torch.int64),
            "angles": torch.tensor(angles, dtype=torch.int64),
            "quaternions": torch.tensor(quaternions, dtype=torch.int64),
            "order": torch.tensor(plain + angles + quaternions).argsort(),
            "lows": ends[:, 0],
            "turns": ends[:, 1] - ends[:, 0],
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        self._sizes = [len(plain), len(angles), len(angles), 4 * len(quaternions)]
        self.size = sum(self._sizes)

    def forward(self, values: Tensor) -> Tensor:
        parts = [values.index_select(-1, self.plain)] if len(self.plain) else []
        if len(self.angles):
            radians = values.index_select(-1, self.angles) * (2 * math.pi / self.turns)
            parts += [radians.cos(), radians.sin()]
        if len(self.quaternions):
            fours = values.index_select(-1, self.quaternions).unflatten(-1, (-1, 4))
            parts.append((fours[..., :, None] * fours[..., None, :]).flatten(-3))
        return torch.cat(parts, dim=-1)

    def restore(self, coordinates: Tensor) -> Tensor:
        """Return the nearest values. An angle may lie outside its turn: see `wrap`."""
        plain, cosines, sines, products = coordinates.split(self._sizes, dim=-1)
        parts = [plain] if len(self.plain) else []
        if len(self.angles):
            parts.append(torch.atan2(sines, cosines) * (self.turns / (2 * math.pi)))
        if len(self.quaternions):
            matrices = products.unflatten(-1, (-1, 4, 4))
            # Every row is a multiple of q. The longest is the surest, and one product refines it.
            lengths = matrices.square().sum(dim=-1)
            longest = lengths.argmax(dim=-1)[..., None, None].expand(*lengths.shape[:-1], 1, 4)
            fours = (matrices * matrices.gather(-2, longest)).sum(dim=-1)
            parts.append(nn.functional.normalize(fours, dim=-1).flatten(-2))
        return torch.cat(parts, dim=-1).index_select(-1, self.order)

    def wrap(self, values: Tensor) -> Tensor:
        """Bring every angle within its turn."""
        if not len(self.angles):
            return values
        angles = values.index_select(-1, self.angles)
        angles = angles - ((angles - self.lows) / self.turns).floor() * self.turns
        others = [values.index_select(-1, x) for x in (self.plain, self.quaternions)]
        return torch.cat([others[0], angles, others[1]], dim=-1).index_select(-1, self.order)


def ranges_of(
    components: Components, levels: tuple[tuple[float, ...], ...]
) -> tuple[tuple[float, float], ...]:
    """An angle may take its whole turn, and a quaternion either sign."""
    ends = [(own[0], own[-1]) for own in levels]
    for place, each in enumerate(components):
        ends[place] = (-1.0, 1.0) if each.kind == "quaternion" else each.turn or ends[place]
    return tuple(ends)


class ActionCoding(nn.Module):
    """Between chunks of continuous actions [N, chunk, ...] and what a head predicts."""

    ranges: Tensor

    def __init__(self, components: Components, ranges: tuple[tuple[float, ...], ...]) -> None:
        """`ranges` has each component's least value first and its greatest last."""
        super().__init__()
        self.coordinates, self._targets = Coordinates(components), [x.target for x in components]
        ends = torch.tensor(ranges_of(components, ranges))
        self.register_buffer("ranges", ends, persistent=False)

    def forward(self, actions: Tensor, observation: Mapping[str, Tensor]) -> Tensor:
        values = actions.reshape(*actions.shape[:2], -1)
        coded: Tensor = self.coordinates(values - self._origins(values, observation))
        return coded

    def restore(self, coded: Tensor, observation: Mapping[str, Tensor]) -> Tensor:
        values = self.coordinates.restore(coded)
        values = self.coordinates.wrap(values + self._origins(values, observation))
        return values.maximum(self.ranges[:, 0]).minimum(self.ranges[:, 1])

    def _origins(self, like: Tensor, observation: Mapping[str, Tensor]) -> Tensor:
        """Return [N, 1, components]: the latest reading for each target, and else 0."""
        latest = {name: x if x.ndim == 2 else x[:, -1] for name, x in observation.items()}
        zero = torch.zeros_like(like[:, 0, 0])
        origins = [latest[each[0]][:, each[1]] if each else zero for each in self._targets]
        return torch.stack(origins, dim=1)[:, None]
