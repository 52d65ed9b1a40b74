"""The video paper's GridWorld (section 4.1, appendix D.1): find the key within 12 actions."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step
from vidrep.envs.maze import VIEW, WALL, maze

HORIZON = 12
KEY_REWARD, STEP_REWARD = 1.0, -0.01
NEAREST, FARTHEST = 5, 10  # actions from the start to the key
TILE = 8
AGENT_AT = (VIEW - 1, VIEW // 2)

GREY, LINE, RED, YELLOW = (100, 100, 100), (30, 30, 30), (255, 0, 0), (255, 255, 0)
AGENT = "........ ...##... ...##... ..####.. ..####.. .######. .######. ........"
KEY = "........ ..####.. ..#..#.. ..####.. ...##... ...###.. ...##... ...###.."

# The view does not fix the agent's cell, so the labels hold only what a frame shows.
NEARBY = {
    f"wall_{ahead}_ahead{side}": (VIEW - 1 - ahead, VIEW // 2 + right)
    for ahead in range(3)
    for right, side in ((-1, "_left"), (0, ""), (1, "_right"))
    if (ahead, right) != (0, 0)
}
LABELS = {
    **dict.fromkeys(("key_visible", "key_row", "key_column"), Label("state", ("key",))),
    **dict.fromkeys(NEARBY, Label("state", ("walls",))),
}


class GridWorld(BatchEnv):
    """Actions are 0 (turn left), 1 (turn right) and 2 (forward)."""

    frame_shape = (VIEW * TILE, VIEW * TILE, 3)
    labels = LABELS

    def __init__(self, count: int) -> None:
        self.count = count
        self.action_space = gymnasium.spaces.Discrete(3)
        self.maze = maze()
        distances = self.maze.distances
        self._starts = np.argwhere((distances >= NEAREST) & (distances <= FARTHEST))
        self.poses, self.keys, self._steps = np.zeros((3, count), np.int64)
        self.seed(0)

    def reset(self, rows: Rows) -> None:
        chosen = self._starts[self._rng.integers(len(self._starts), size=len(rows))]
        self.poses[rows], self.keys[rows] = chosen.T
        self._steps[rows] = 0

    def step(self, actions: NDArray[Any]) -> Step:
        self.poses = self.maze.moves[self.poses, actions]
        self._steps += 1
        found = self.poses // 4 == self.keys
        rewards = np.where(found, KEY_REWARD, STEP_REWARD)
        return Step(rewards, found, ~found & (self._steps >= HORIZON), success=found)

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        backdrops, key_tile = _pictures()
        frames = backdrops[self.poses[rows]]
        key = self._key_in_view(rows)
        key[:, *AGENT_AT] = False  # the agent stands on it
        episode, row, column = np.nonzero(key)
        frames.reshape(-1, VIEW, TILE, VIEW, TILE, 3)[episode, row, :, column] = key_tile
        return frames

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        key = self._key_in_view(rows).reshape(len(rows), VIEW * VIEW)
        visible = key.any(axis=1)
        row, column = np.where(visible, np.divmod(key.argmax(axis=1), VIEW), -1)
        walls = (self.maze.views[self.poses[rows]] == WALL).astype(np.int64)
        return {
            "key_visible": visible.astype(np.int64),
            "key_row": row,
            "key_column": column,
            **{name: walls[:, *place] for name, place in NEARBY.items()},
        }

    def state(self, rows: Rows) -> NDArray[np.float32]:
        """Return what a perfect encoder would give: [len(rows), D]."""
        planes = (self.maze.views[self.poses[rows]] == WALL, self._key_in_view(rows))
        return np.stack(planes, axis=1).reshape(len(rows), 2 * VIEW * VIEW).astype(np.float32)

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return {"state": self.state(rows)}

    def all_states(self) -> NDArray[np.float32]:
        """Return every value that `state` can take, to whiten it as an encoder's vectors are."""
        every = GridWorld(self.maze.distances.size)
        every.poses, every.keys = np.divmod(every.rows, self.maze.distances.shape[1])
        return every.state(every.rows)

    def _key_in_view(self, rows: Rows) -> NDArray[np.bool_]:
        return np.asarray(self.maze.views[self.poses[rows]] == self.keys[rows, None, None])


@cache
def _pictures() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return each pose's frame without the key, and the key's tile."""
    floor = np.zeros((TILE, TILE, 3), np.uint8)
    floor[0] = floor[:, 0] = LINE

    def on_floor(sprite: str, colour: tuple[int, int, int]) -> NDArray[np.uint8]:
        marked = np.array([list(row) for row in sprite.split()]) == "#"
        return np.where(marked[..., None], np.array(colour, np.uint8), floor)

    tiles = np.stack([floor, np.full_like(floor, GREY), on_floor(AGENT, RED)])
    kinds = (maze().views == WALL).astype(np.int64)
    kinds[:, *AGENT_AT] = 2
    frames = tiles[kinds].transpose(0, 1, 3, 2, 4, 5).reshape(-1, *GridWorld.frame_shape)
    return frames, on_floor(KEY, YELLOW)
