"""GridWorld's fixed maze, as lookup tables over poses. A pose is 4 * cell + heading."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

LAYOUT = (
    "############",
    "#...#......#",
    "#.#.#.##.#.#",
    "#.#......#.#",
    "#...##.#...#",
    "##.....#.#.#",
    "#..#.#...#.#",
    "#.##.#.#...#",
    "#......##.##",
    "#.#.##.....#",
    "#.#.....##.#",
    "############",
)
LEFT, RIGHT, FORWARD = 0, 1, 2
HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # (down, right), clockwise from east
VIEW = 7
WALL = -1


@dataclass(frozen=True)
class Maze:
    moves: NDArray[np.int64]
    """[poses, 3]: the pose after each action."""
    views: NDArray[np.int64]
    """[poses, 7, 7]: the cell seen at each place, or WALL. The agent is at [6, 3], facing up."""
    distances: NDArray[np.int64]
    """[poses, cells]: the fewest actions that reach a cell."""


@cache
def maze() -> Maze:
    free = [(y, x) for y, row in enumerate(LAYOUT) for x, mark in enumerate(row) if mark == "."]
    cells = {place: number for number, place in enumerate(free)}
    poses = 4 * len(cells)
    moves = np.empty((poses, 3), np.int64)
    views = np.empty((poses, VIEW, VIEW), np.int64)
    for pose in range(poses):
        cell, heading = divmod(pose, 4)
        (y, x), (dy, dx), (ry, rx) = free[cell], HEADINGS[heading], HEADINGS[(heading + 1) % 4]
        moves[pose, LEFT] = 4 * cell + (heading - 1) % 4
        moves[pose, RIGHT] = 4 * cell + (heading + 1) % 4
        moves[pose, FORWARD] = 4 * cells.get((y + dy, x + dx), cell) + heading
        for row, column in np.ndindex(VIEW, VIEW):
            ahead, right = VIEW - 1 - row, column - VIEW // 2
            seen = (y + ahead * dy + right * ry, x + ahead * dx + right * rx)
            views[pose, row, column] = cells.get(seen, WALL)
    edges = coo_array((np.ones(moves.size), (np.arange(poses).repeat(3), moves.ravel())))
    between = shortest_path(edges.tocsr(), unweighted=True)
    return Maze(moves, views, between.reshape(poses, -1, 4).min(axis=2).astype(np.int64))
