"""Push-T (Chi et al., 2023): push a T-shaped block onto its outline, in at most 300 steps."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import import_extra
from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step

HORIZON = 300
LABELS = ("pusher_x", "pusher_y", "block_x", "block_y", "block_angle")


class PushT(BatchEnv):
    """A step pays what it adds to the episode's best coverage, where 95% counts as 1.

    So an episode's return is the score of Diffusion Policy. The input `state` is the pusher's
    position alone, and the block's pose is a label.
    """

    rate = 10.0

    def __init__(self, count: int) -> None:
        import_extra("gym_pusht.envs", "pusht", "pusht")
        self._envs = [
            gymnasium.make("gym_pusht/PushT-v0", HORIZON, True, obs_type="pixels_agent_pos")
            for _ in range(count)
        ]
        self.count, self.frame_shape = count, (96, 96, 3)
        self.action_space = self._envs[0].action_space
        self.labels = {name: Label("state", (name.partition("_")[0],)) for name in LABELS}
        self._seen: list[dict[str, NDArray[Any]]] = [{} for _ in range(count)]
        self._blocks, self._best = np.zeros((count, 3)), np.zeros(count)
        self.seed(0)

    def reset(self, rows: Rows) -> None:
        for row in rows:
            self._seen[row], info = self._envs[row].reset(seed=int(self._rng.integers(2**31)))
            self._blocks[row] = info["block_pose"]
        self._best[rows] = 0

    def step(self, actions: NDArray[Any]) -> Step:
        scores, (over, cut) = np.zeros(self.count), np.zeros((2, self.count), bool)
        for row, env in enumerate(self._envs):
            self._seen[row], scores[row], over[row], cut[row], info = env.step(actions[row])
            self._blocks[row] = info["block_pose"]
        gains = np.maximum(scores - self._best, 0)
        self._best += gains
        return Step(gains, over, cut & ~over, success=over)

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        # Not `render`, which draws the last action as a cross.
        return np.stack([self._seen[row]["pixels"] for row in rows])

    def own_observation(self, row: int) -> object:
        return self._seen[row]

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return dict.fromkeys(("state", "agent_pos"), self._pushers(rows))

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        x, y, angle = self._blocks[rows].T
        return dict(zip(LABELS, [*self._pushers(rows).T, x, y, angle % (2 * np.pi)], strict=True))

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _pushers(self, rows: Rows) -> NDArray[Any]:
        return np.array([self._seen[row]["agent_pos"] for row in rows])
