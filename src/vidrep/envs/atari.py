"""Atari games under the AtariARI protocol (Anand et al., 2019), on ale-py's emulator.

No sticky actions; 4 frames a step, showing the maximum of the last two, in grey. An episode is
one life.
"""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import import_extra
from vidrep.core.host import owns_process
from vidrep.envs.atari_labels import annotations
from vidrep.envs.batch import BatchEnv, Rows, Step

SKIP, MOST_NOOPS, LONGEST_GAME = 4, 30, 108_000  # in emulator frames


class _Console:
    def __init__(self, ale_py: Any, game: str) -> None:
        self.ale = ale_py.ALEInterface()
        self.ale.setInt("random_seed", 0)
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("max_num_frames_per_episode", LONGEST_GAME)
        self.ale.loadROM(ale_py.roms.get_rom_path(game))
        self.actions = self.ale.getMinimalActionSet()
        self.fires = self.actions[1] == ale_py.Action.FIRE
        self.screens = np.zeros((2, *self.ale.getScreenDims()), np.uint8)
        self._switched_on = self.ale.cloneState(include_rng=True)
        self.playing, self.lives = False, 0

    def switch_on(self) -> None:
        self.ale.restoreState(self._switched_on)
        self.playing = False

    def begin_life(self, noops: int) -> None:
        if self.playing:
            self.step(0)
        if not self.playing:
            self.ale.reset_game()
            for _ in range(noops):
                self.ale.act(self.actions[0])
            self.screens[:] = self.ale.getScreenGrayscale()
            self.playing = True
        for action in (1, 2) if self.fires else ():
            self.step(action)
        self.lives = self.ale.lives()
        if not self.playing:  # the game ended during those steps
            self.begin_life(noops)

    def step(self, action: int) -> float:
        reward = 0.0
        for frame in range(SKIP):
            reward += self.ale.act(self.actions[action])
            if frame >= SKIP - 2:
                self.ale.getScreenGrayscale(self.screens[frame % 2])
        self.playing = not self.ale.game_over()
        return reward

    def lost_life(self) -> bool:
        # Some games show no lives for a while before they are over, so the last life runs to that.
        lives, before = self.ale.lives(), self.lives
        self.lives = lives
        return bool(0 < lives < before or self.ale.game_over(with_truncation=False))


class Atari(BatchEnv):
    """Actions index the game's minimal action set, in which 0 does nothing."""

    rate = 60 / SKIP

    def __init__(self, game: str, count: int) -> None:
        self._addresses, self.labels = annotations(game)
        ale_py = import_extra("ale_py", "atari", f"atari:{game}")
        import_extra("ale_py.roms", "atari", f"atari:{game}")
        if owns_process():
            ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.count = count
        self._consoles = [_Console(ale_py, game) for _ in range(count)]
        self.action_space = gymnasium.spaces.Discrete(len(self._consoles[0].actions))
        height, width = self._consoles[0].ale.getScreenDims()
        self.frame_shape = (height, width, 1)
        self.seed(0)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        for console in self._consoles:
            console.switch_on()

    def reset(self, rows: Rows) -> None:
        for row in rows:
            self._consoles[row].begin_life(int(self._rng.integers(1, MOST_NOOPS + 1)))

    def step(self, actions: NDArray[Any]) -> Step:
        consoles = self._consoles
        rewards = np.array([each.step(int(a)) for each, a in zip(consoles, actions, strict=True)])
        lost = np.array([each.lost_life() for each in consoles])
        return Step(rewards, lost, ~lost & ~np.array([each.playing for each in consoles]))

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        return np.stack([np.maximum(*self._consoles[row].screens) for row in rows])[..., None]

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        ram = np.array([self._consoles[row].ale.getRAM() for row in rows], np.int64)
        return {name: ram[:, address] for name, address in self._addresses.items()}
