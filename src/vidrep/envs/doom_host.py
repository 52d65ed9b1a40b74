"""The process that owns ViZDoom's engines. It is run as a script, and imports nothing of vidrep.

An engine writes into its working folder, and outlives a killed parent together with its shared
memory. So the engines belong to this process, which works in a temporary folder, is out of reach of
the terminal's Ctrl-C, and cleans up when its standard input closes, however its parent ended.
"""

import contextlib
import math
import os
import pickle
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import vizdoom

TICS = 4
BUTTONS = np.eye(3, dtype=int).tolist()


def start(game: Any, scenario: str) -> None:
    game.load_config(str(Path(vizdoom.scenarios_path, f"{scenario}.cfg")))
    game.set_window_visible(False)
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)  # the engine's smallest
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_labels_buffer_enabled(True)
    game.set_episode_timeout(0)  # the engine's own timeout would leave no last frame
    variables = vizdoom.GameVariable
    game.set_available_game_variables([variables.POSITION_X, variables.POSITION_Y, variables.ANGLE])
    game.init()


def look(game: Any) -> tuple[Any, tuple[float, ...]] | None:
    """Return the 80x60 frame and the labels in `doom.LABELS`, or None after the end."""
    state = game.get_state()
    if state is None:
        return None
    rows = state.screen_buffer[::2].astype(np.uint16) + state.screen_buffer[1::2]
    frame = ((rows[:, ::2] + rows[:, 1::2] + 2) // 4).astype(np.uint8)
    x, y, degrees = state.game_variables
    monsters = [label for label in state.labels if _is_monster(label)]
    nearest = (math.nan, math.nan)
    if monsters:
        label = min(
            monsters, key=lambda m: math.dist((m.object_position_x, m.object_position_y), (x, y))
        )
        distance = math.dist((label.object_position_x, label.object_position_y), (x, y))
        nearest = ((label.x + label.width / 2) / 2, distance)
    angle = math.radians(degrees)
    return frame, (x, y, math.cos(angle), math.sin(angle), len(monsters), *nearest)


def _is_monster(label: Any) -> bool:
    name = label.object_name
    return bool(label.object_category == "Monster" or name.startswith("MarineChainsaw"))


def reset(game: Any, seed: int) -> Any:
    game.set_seed(seed)
    game.new_episode()
    return look(game)


def step(game: Any, action: int) -> Any:
    return game.make_action(BUTTONS[action], TICS), look(game)


def serve(scenario: str, count: int) -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # the engine prints
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="vidrep-doom-"))
        stack.enter_context(contextlib.chdir(folder))
        Path("_vizdoom").mkdir()  # engines that start together race to make it
        games = [vizdoom.DoomGame() for _ in range(count)]
        for game in games:
            stack.callback(game.close)
        pool = stack.enter_context(ThreadPoolExecutor(count))
        list(pool.map(start, games, [scenario] * count))
        with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            pickle.dump((folder, [game.get_instance_id() for game in games]), replies)
            while True:
                verb, rows, values = pickle.load(sys.stdin.buffer)
                act = {"reset": reset, "step": step}[verb]
                pickle.dump(list(pool.map(act, [games[row] for row in rows], values)), replies)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
