"""ViZDoom's `basic` and `defend_the_center` (Kempka et al., 2016), headless, at 80x60."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, import_extra
from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step

HORIZONS = {"basic": 75, "defend_the_center": 500}  # steps of 4 tics
LABELS = {
    **dict.fromkeys(("player_x", "player_y", "angle_cos", "angle_sin"), Label("state", ("pose",))),
    **dict.fromkeys(
        ("monsters_on_screen", "nearest_monster_column", "nearest_monster_distance"),
        Label("state", ("monsters",)),
    ),
}


class Doom(BatchEnv):
    """Actions are 0 (left), 1 (right) and 2 (shoot). In `basic`, success is the kill."""

    frame_shape = (60, 80, 3)
    labels = LABELS
    shows_terminal_frame = False
    rate = 35 / 4

    def __init__(self, scenario: str, count: int) -> None:
        import_extra("vizdoom", "doom", f"doom:{scenario}")
        self.scenario, self.count = scenario, count
        self.action_space = gymnasium.spaces.Discrete(3)
        self._frames = np.zeros((count, *self.frame_shape), np.uint8)
        self._labels = np.zeros((count, len(LABELS)))
        self._steps = np.zeros(count, np.int64)
        self.seed(0)
        script = Path(__file__).with_name("doom_host.py")
        self._host = subprocess.Popen(
            [sys.executable, "-P", str(script), scenario, str(count)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._folder, self._engines = "", []
        self._folder, self._engines = self._exchange(None)

    def reset(self, rows: Rows) -> None:
        seeds = self._rng.integers(2**31, size=len(rows)).tolist()
        for row, seen in zip(rows, self._exchange(("reset", rows.tolist(), seeds)), strict=True):
            self._frames[row], self._labels[row] = seen
        self._steps[rows] = 0

    def step(self, actions: NDArray[Any]) -> Step:
        replies = self._exchange(("step", self.rows.tolist(), actions.tolist()))
        for row, (_, seen) in enumerate(replies):
            if seen is not None:
                self._frames[row], self._labels[row] = seen
        self._steps += 1
        rewards = np.array([reward for reward, _ in replies], np.float64)
        over = np.array([seen is None for _, seen in replies])
        out_of_time = ~over & (self._steps >= HORIZONS[self.scenario])
        return Step(rewards, over, out_of_time, success=over if self.scenario == "basic" else None)

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        return self._frames[rows]

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        labels: dict[str, NDArray[Any]] = dict(zip(LABELS, self._labels[rows].T, strict=True))
        return labels | {"monsters_on_screen": labels["monsters_on_screen"].astype(np.int64)}

    def close(self) -> None:
        host = self._host
        if host.returncode is not None:
            return
        assert host.stdin is not None
        assert host.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            host.stdin.close()
        host.stdout.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            host.wait(30)
        if host.returncode != 0:
            self._clean_up_after_host()

    def _exchange(self, request: tuple[str, list[int], list[int]] | None) -> Any:
        assert self._host.stdin is not None
        assert self._host.stdout is not None
        try:
            if request:
                pickle.dump(request, self._host.stdin)
                self._host.stdin.flush()
            return pickle.load(self._host.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            self.close()
            raise VidrepError(
                "The ViZDoom engine stopped; any message of its own is above. Repeat the command "
                "to resume."
            ) from error

    def _clean_up_after_host(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._host.pid, signal.SIGKILL)  # the group holds its engines alone
        self._host.kill()
        self._host.wait()
        for engine in self._engines:
            for path in Path("/dev/shm").glob(f"ViZDoom*{engine}"):
                path.unlink(missing_ok=True)
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
