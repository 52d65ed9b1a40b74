"""What each number of an action or an input means, worked out from a sample of the values."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION, INPUT, Column

Numbers = NDArray[np.float64]
Kind = Literal["class", "key", "number", "angle", "quaternion"]
TURNS = ((-math.pi, math.pi), (0.0, 2 * math.pi), (-180.0, 180.0), (0.0, 360.0))
NEAR_END = 0.02  # of a turn
QUATERNION = re.compile(r"quat|(?<![a-z])q_?w(?![a-z])")
FOLLOWED = 0.25  # of a target's variance, that its distance from the input may have
COMPARED_ROWS = 4000


@dataclass(frozen=True)
class Component:
    name: str
    kind: Kind = "number"
    """The four parts of a quaternion follow one another."""
    turn: tuple[float, float] | None = None
    """For an angle: its least and its greatest value, which are the same direction."""
    target: tuple[str, int] | None = None
    """The input that it tells where to go, and the place in that."""

    def describe(self) -> str:
        notes: list[str] = [] if self.kind in ("number", "class") else [self.kind]
        notes += ["target for {}[{}]".format(*self.target)] if self.target else []
        return f"{self.name} ({', '.join(notes)})" if notes else self.name


Components = tuple[Component, ...]


def made_up_names(column: str, size: int) -> list[str]:
    name = column.removeprefix(INPUT)
    return [name] if size == 1 else [f"{name}_{place}" for place in range(size)]


def work_out(
    sample: Mapping[str, Column], goes_on: NDArray[np.bool_], names: Mapping[str, Sequence[str]]
) -> dict[str, Components]:
    """Describe the action and the inputs. `goes_on` marks the rows that end no episode."""
    found = {}
    for name, column in sample.items():
        size = math.prod(column.type.shape)
        own = names[name] if len(names.get(name, ())) == size else made_up_names(name, size)
        found[name] = _kinds(column, goes_on, own)
    if ACTION in sample and not sample[ACTION].type.discrete:
        found[ACTION] = _with_targets(found[ACTION], sample, goes_on)
    return found


def with_targets_in(
    components: Mapping[str, Components], inputs: Collection[str]
) -> dict[str, Components]:
    """Make plain numbers of the targets for any other inputs."""
    action = (
        replace(each, target=None) if each.target and each.target[0] not in inputs else each
        for each in components[ACTION]
    )
    return {**components, ACTION: tuple(action)}


def differences(first: Numbers, second: Numbers, components: Components) -> Numbers:
    """Subtract rows [N, components]: angles the short way round, and quaternions of like sign."""
    first, second = np.broadcast_arrays(first, second)
    found = np.subtract(first, second, dtype=np.float64)
    for place, each in enumerate(components):
        found[:, place] = wrapped(found[:, place], each.turn)
    places = [place for place, each in enumerate(components) if each.kind == "quaternion"]
    for four in np.reshape(places, (-1, 4)):
        opposed = (first[:, four] * second[:, four]).sum(axis=1, keepdims=True) < 0
        found[:, four] += 2 * second[:, four] * opposed
    return found


def wrapped(values: Numbers, turn: tuple[float, float] | None) -> Numbers:
    """Return differences of angles the short way round."""
    if turn is None:
        return values
    whole = turn[1] - turn[0]
    return (values + whole / 2) % whole - whole / 2


def _kinds(column: Column, goes_on: NDArray[np.bool_], names: Sequence[str]) -> Components:
    rows = column.values.reshape(len(column.known), -1)
    values = rows[column.known]
    if column.type.discrete:
        keys = column.type.shape and not column.type.names and np.isin(values, (0, 1)).all()
        return tuple(Component(name, "key" if keys else "class") for name in names)
    pairs = np.flatnonzero((goes_on & column.known)[:-1] & column.known[1:])
    before, after = rows[pairs], rows[pairs + 1]
    found: list[Component] = []
    while (place := len(found)) < len(names):
        four = slice(place, place + 4)
        if _is_quaternion(before[:, four], after[:, four], names[four]):
            found += [Component(name, "quaternion") for name in names[four]]
        else:
            turn = _turn(values[:, place], after[:, place] - before[:, place])
            found.append(Component(names[place], "angle" if turn else "number", turn))
    return tuple(found)


def _turn(values: Numbers, changes: Numbers) -> tuple[float, float] | None:
    """An angle reaches both ends of a turn, and gets from one to the other without crossing."""
    for low, high in TURNS if len(values) else ():
        ends = (np.array([values.min(), values.max()]) - low) / (high - low)
        if np.abs(ends - (0, 1)).max() < NEAR_END:
            jumps = np.abs(changes) / (high - low)
            wraps, crossings = (jumps > 0.75).sum(), (np.abs(jumps - 0.5) < 0.25).sum()
            middle = (np.abs((values - low) / (high - low) - 0.5) < 0.1).any()
            if wraps > 4 * crossings or not middle:
                return low, high
    return None


def _is_quaternion(before: Numbers, after: Numbers, names: Sequence[str]) -> bool:
    """A cosine and a sine beside two zeros have length 1 too, so more than that must show."""
    if len(names) < 4 or not len(before) or (before % 1 == 0).all():
        return False
    if np.abs(np.linalg.norm(before, axis=1) - 1).max() > 0.02:
        return False
    alike = (before * after).sum(axis=1)
    flips = (alike < -0.9).any() and (np.abs(alike) > 0.9).mean() > 0.95
    named = QUATERNION.search(" ".join(names).lower())
    return bool(flips or named or (np.abs(before).max(axis=0) > 0.02).all())


def _with_targets(
    action: Components, sample: Mapping[str, Column], goes_on: NDArray[np.bool_]
) -> Components:
    """A target lies near one component of an input, which then moves towards it."""
    inputs = {n.removeprefix(INPUT): x.values for n, x in sample.items() if n.startswith(INPUT)}
    rows = np.flatnonzero((goes_on & sample[ACTION].known)[:-1])
    if not inputs or len(rows) < 2:
        return action
    rows = rows[:: -(-len(rows) // COMPARED_ROWS)]
    places = [(name, place) for name, each in inputs.items() for place in range(each.shape[1])]
    now, then = (np.hstack([each[rows + n] for each in inputs.values()]) for n in (0, 1))
    commands, found = sample[ACTION].values[rows].reshape(len(rows), -1).T, []
    for component, command in zip(action, commands, strict=True):
        gaps = wrapped(command[:, None] - now, component.turn)
        best = int(gaps.var(axis=0).argmin())
        moves = wrapped(then[:, best] - now[:, best], component.turn)
        spread = wrapped(command - command[0], component.turn).var()
        follows = np.cov(gaps[:, best], moves)[0, 1] > 0.1 * gaps[:, best].std() * moves.std()
        near = gaps[:, best].var() < FOLLOWED * spread and component.kind != "quaternion"
        found.append(replace(component, target=places[best]) if near and follows else component)
    return tuple(found)
