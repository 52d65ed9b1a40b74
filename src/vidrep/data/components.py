"""What each number of an action or an input means, worked out from a sample of the values."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import ACTION, INPUT, Column, is_key
from vidrep.data.strays import strays_in

Numbers = NDArray[np.float64]
Kind = Literal["class", "key", "number", "relative", "angle", "quaternion"]
TURNS = ((-math.pi, math.pi), (0.0, 2 * math.pi), (-180.0, 180.0), (0.0, 360.0))
NEAR_END = 0.02  # of a turn
QUATERNION = re.compile(r"quat|orient|(?<![a-z])q_?[wxyz](?![a-z])")
MISFIT = 0.01  # the mean error of a quaternion's squared length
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
    sample: Mapping[str, Column], goes_on: NDArray[np.bool_], relative: Collection[str] = ()
) -> dict[str, Components]:
    """Describe the action and the inputs. `goes_on` marks the rows that end no episode."""
    sample = {name: x if x.type.discrete else _without_strays(x) for name, x in sample.items()}
    found = {name: _kinds(x, goes_on, _own_names(name, x)) for name, x in sample.items()}
    if ACTION in sample and not sample[ACTION].type.discrete:
        told = {n: Component(n, "key") for n in sample[ACTION].type.components or () if is_key(n)}
        told |= {name: Component(name, "relative") for name in relative}
        judged = _with_targets(found[ACTION], sample, goes_on)
        found[ACTION] = tuple(told.get(each.name, each) for each in judged)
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


def _own_names(name: str, column: Column) -> Sequence[str]:
    return column.type.components or made_up_names(name, math.prod(column.type.shape))


def _kinds(column: Column, goes_on: NDArray[np.bool_], names: Sequence[str]) -> Components:
    rows = column.values.reshape(len(column.known), -1)
    values = rows[column.known]
    if column.type.discrete:
        keys = column.type.shape and not column.type.names and np.isin(values, (0, 1)).all()
        return tuple(Component(name, "key" if keys else "class") for name in names)
    pairs = np.flatnonzero((goes_on & column.known)[:-1] & column.known[1:])
    before, after = rows[pairs], rows[pairs + 1]
    fours = (slice(place, place + 4) for place in range(len(names) - 3))
    misfits = {x.start: _misfit(before[:, x], after[:, x], names[x]) for x in fours}
    taken: set[int] = set()
    for first in sorted(misfits, key=misfits.__getitem__):
        if misfits[first] < MISFIT and taken.isdisjoint(range(first, first + 4)):
            taken.update(range(first, first + 4))
    found = []
    for place, name in enumerate(names):
        turn = _turn(values[:, place], after[:, place] - before[:, place])
        plain = Component(name, "angle" if turn else "number", turn)
        found.append(Component(name, "quaternion") if place in taken else plain)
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


def _misfit(before: Numbers, after: Numbers, names: Sequence[str]) -> float:
    """Return how far four numbers are from a quaternion's length, or 1 if they are none.

    Small numbers beside a gripper of ±1, or beside a cosine and a sine, have about that length too.
    So each of the four must be needed for it, unless their names or their changes of sign tell.
    """
    if not len(before):
        return 1
    squares, alike = np.square(before), (before * after).sum(axis=1)
    misfit = float(np.abs(squares.sum(axis=1) - 1).mean())
    needed = (squares.mean(axis=0) > 5 * misfit + 1e-9).all()
    flips = (alike < -0.9).any() and (np.abs(alike) > 0.9).mean() > 0.95
    switches = (squares == 1).any(axis=1).mean() > 0.99
    named = all(QUATERNION.search(name.lower()) for name in names)
    return misfit if named or ((needed or flips) and not switches) else 1


def _without_strays(column: Column) -> Column:
    """A value that is merely rare stays, since an angle may reach its other end only once."""
    known = column.known.copy()
    for values in column.values.reshape(len(known), -1)[column.known].T:
        stray = strays_in(values)
        far = np.abs(values) > 2 * np.abs(values[~stray]).max(initial=0)
        known[np.flatnonzero(column.known)[stray & far]] = False
    return replace(column, known=known)


def _with_targets(
    action: Components, sample: Mapping[str, Column], goes_on: NDArray[np.bool_]
) -> Components:
    """A target lies near one component of an input, which then moves towards it."""
    inputs = {n.removeprefix(INPUT): x.values for n, x in sample.items() if n.startswith(INPUT)}
    known = np.all([each.known for each in sample.values()], axis=0)
    read = np.all([x.known for name, x in sample.items() if name != ACTION] or [known], axis=0)
    rows = np.flatnonzero((goes_on & known)[:-1] & read[1:])
    if not inputs or len(rows) < 2:
        return action
    rows = rows[:: -(-len(rows) // COMPARED_ROWS)]
    places = [(name, place) for name, each in inputs.items() for place in range(each.shape[1])]
    now, then = (np.hstack([each[rows + n] for each in inputs.values()]) for n in (0, 1))
    called = [x for name in inputs for x in _own_names(INPUT + name, sample[INPUT + name])]
    commands, found = sample[ACTION].values[rows].reshape(len(rows), -1).T, []
    for component, command in zip(action, commands, strict=True):
        gaps = wrapped(command[:, None] - now, component.turn)
        spread = wrapped(command - command[0], component.turn).var()
        apart = gaps.var(axis=0)
        near = (apart < FOLLOWED * spread) & (component.kind != "quaternion")
        # Joints that move together are about as near, and then only the name tells.
        namesakes = near & (np.array(called) == component.name)
        best = int(np.lexsort([apart, ~namesakes])[0])
        moves = wrapped(then[:, best] - now[:, best], component.turn)
        follows = np.cov(gaps[:, best], moves)[0, 1] > 0.1 * gaps[:, best].std() * moves.std()
        target = places[best] if near[best] and follows else None
        found.append(replace(component, target=target))
    return tuple(found)
