"""The shipped models. Each has positive coverage and margins (Assumptions 1 and 3)."""

from collections.abc import Callable

import numpy as np

from vidrep.theory.model import BlockMDP, Floats

OBSERVATIONS_PER_STATE = 20
MAZE = (
    "..#G",
    ".#..",
    "...#",
)


def maze() -> BlockMDP:
    """Nine cells, four moves that fail a tenth of the time, and a reward for being at the goal."""
    cells = [(r, c) for r, row in enumerate(MAZE) for c, mark in enumerate(row) if mark != "#"]
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    transitions = np.zeros((len(cells), len(moves), len(cells)))
    for state, (row, column) in enumerate(cells):
        for action, (down, right) in enumerate(moves):
            target = (row + down, column + right)
            transitions[state, action, cells.index(target) if target in cells else state] += 0.9
            transitions[state, action, state] += 0.1
    # A random walker, and one who leans up and to the right.
    leanings = np.array([[0.25, 0.25, 0.25, 0.25], [0.35, 0.35, 0.15, 0.15]])
    return BlockMDP(
        horizon=8,
        initial=np.full(len(cells), 1 / len(cells)),
        transitions=transitions,
        rewards=[[float(MAZE[row][column] == "G")] * len(moves) for row, column in cells],
        emissions=_emissions(len(cells), OBSERVATIONS_PER_STATE),
        policies=leanings[:, None].repeat(len(cells), axis=1),
    )


def lock() -> BlockMDP:
    """A combination lock: the right action, which alternates, advances; the wrong one resets."""
    size = 4
    transitions, rewards = np.zeros((size, 2, size)), np.zeros((size, 2))
    policy = np.full((size, 2), 0.3)
    for state in range(size):
        right = state % 2
        transitions[state, right, (state + 1) % size] += 0.9
        transitions[state, right, state] += 0.1
        transitions[state, 1 - right, 0] = 1
        policy[state, right] = 0.7
    rewards[-1, (size - 1) % 2] = 1
    return BlockMDP(
        horizon=6,
        initial=np.eye(size)[0],
        transitions=transitions,
        rewards=rewards,
        emissions=_emissions(size, OBSERVATIONS_PER_STATE),
        policies=[policy],
    )


def fork() -> BlockMDP:
    """A hub and two rooms that only k > 1 tells apart.

    Both rooms lead back to the hub, so they have one next frame. But each data policy favours one
    room, so a room says who is playing, and with that where the video will be in two steps. Under
    a single policy, states with one next frame would be alike at every k.
    """
    to_hub = [[1.0, 0.0, 0.0]] * 2
    return BlockMDP(
        horizon=4,
        initial=[1, 0, 0],
        transitions=[[[0, 0.8, 0.2], [0, 0.2, 0.8]], to_hub, to_hub],
        rewards=[[0, 0], [1, 0], [0, 1]],
        emissions=_emissions(3, OBSERVATIONS_PER_STATE),
        policies=[[[1, 0]] * 3, [[0, 1]] * 3],
    )


def noisy_lock() -> BlockMDP:
    """The lock beside an exogenous clock of four phases, which is easier to predict than it."""
    quiet, phases = lock(), 4
    emissions = _emissions(quiet.n_states * phases, OBSERVATIONS_PER_STATE // phases)
    return BlockMDP(
        horizon=quiet.horizon,
        initial=quiet.initial,
        transitions=quiet.transitions,
        rewards=quiet.rewards,
        emissions=emissions.reshape(quiet.n_states, phases, -1),
        policies=quiet.policies,
        exogenous_initial=np.full(phases, 1 / phases),
        exogenous_transitions=np.roll(np.eye(phases), 1, axis=1),
    )


EXAMPLES: dict[str, Callable[[], BlockMDP]] = {
    "maze": maze,
    "lock": lock,
    "fork": fork,
    "noisy-lock": noisy_lock,
}


def _emissions(sources: int, each: int) -> Floats:
    """Return [sources, sources * each]: a source's likeliest observation is twice its rarest."""
    odds = np.linspace(1, 2, each)
    return np.kron(odds / odds.sum(), np.eye(sources)).astype(np.float64)
