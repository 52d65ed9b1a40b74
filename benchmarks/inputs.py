"""Simulators, import and start-up."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import ale_py
import av
import gymnasium
import numpy as np
from minigrid.wrappers import RGBImgPartialObsWrapper

import vidrep
from benchmarks.timing import Row, alternate, one_core
from vidrep.envs.dmc import load_suite
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import parse_noise


def gridworld(_: Path) -> Iterator[Row]:
    rng, count, ticks, steps = np.random.default_rng(0), 128, 300, 1500
    world = make_batch_env("gridworld", count, parse_noise("diamonds:count=10,size=4"))
    minigrid = RGBImgPartialObsWrapper(gymnasium.make("MiniGrid-Empty-8x8-v0"))
    world.reset(world.rows)
    minigrid.reset(seed=0)

    def ours() -> None:
        for actions in rng.integers(3, size=(ticks, count)):
            world.reset(np.flatnonzero(world.step(actions).ended))
            world.frames(world.rows)

    def theirs() -> None:
        for action in rng.integers(3, size=steps):
            if any(minigrid.step(action)[2:4]):
                minigrid.reset()

    with one_core():
        fast, slow = np.divide((ticks * count, steps), alternate(ours, theirs, rounds=5))
    work = "GridWorld with 10 diamonds, one core"
    yield work, f"{fast:,.0f} steps/s", f"MiniGrid: {slow:,.0f}", f"{fast / slow:.0f}x", "25x"


def atari(folder: Path) -> Iterator[Row]:
    steps, rng = 10_000, np.random.default_rng(0)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

    def bare() -> None:
        ale = ale_py.ALEInterface()
        ale.setFloat("repeat_action_probability", 0)
        ale.loadROM(ale_py.roms.get_rom_path("pong"))
        actions, screens = ale.getMinimalActionSet(), np.zeros((2, 210, 160), np.uint8)
        for choice in rng.integers(1, len(actions), size=steps).tolist():
            for frame in range(4):
                ale.act(actions[choice])
                if frame >= 2:
                    ale.getScreenGrayscale(screens[frame - 2])
            if ale.game_over():
                ale.reset_game()

    def ours() -> None:
        vidrep.collect("atari:pong", folder / "collected", frames=steps, overwrite=True)

    with one_core():
        rate, plain = np.divide(steps, alternate(ours, bare, rounds=3, warm=False))
    work = "Collecting Pong, one core"
    yield work, f"{rate:,.0f} steps/s", f"ale-py: {plain:,.0f}", f"{rate / plain:.2f}x", "0.85x"


def dmc(folder: Path) -> Iterator[Row]:
    steps = 5000
    suite = load_suite("cheetah-run")[0]
    env, rng = suite.load("cheetah", "run"), np.random.default_rng(0)

    def plain() -> None:
        env.reset()
        for action in rng.uniform(-1, 1, (steps // 50, 6)):
            env.step(action)
            env.physics.render(64, 64, 0)

    def ours() -> None:
        vidrep.collect("dmc:cheetah-run", folder / "cheetah", frames=steps, overwrite=True)

    with one_core():
        rate, slow = np.divide((steps, steps // 50), alternate(ours, plain, rounds=3))
    work = "Collecting `dmc:cheetah-run` at 64x64, one core"
    yield work, f"{rate:,.0f} steps/s", f"dm_control: {slow:,.0f}", f"{rate / slow:.0f}x", "1,000/s"


def video(folder: Path) -> Iterator[Row]:
    path, count, rng = folder / "720p.mp4", 900, np.random.default_rng(0)
    scene = rng.integers(0, 256, (90, 160, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast"}, width=1280, height=720)
        for number in range(count):
            picture = np.roll(scene, (number, 3 * number), (0, 1))
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())

    def bare() -> None:
        scaler = av.video.reformatter.VideoReformatter()
        with av.open(str(path)) as file:
            for frame in file.decode(video=0):
                scaler.reformat(frame, 64, 64, "rgb24").to_ndarray()

    def ours() -> None:
        vidrep.import_data(path, folder / "imported", size="64x64", workers=1, overwrite=True)

    with one_core():
        rate, plain = np.divide(count, alternate(ours, bare, rounds=5))
    work = "Importing 720p H.264 at 64x64, one core"
    yield work, f"{rate:,.0f} frames/s", f"PyAV: {plain:,.0f}", f"{rate / plain:.2f}x", "0.9x"


def help_text(_: Path) -> Iterator[Row]:
    def run(*words: str) -> None:
        subprocess.run([sys.executable, *words], check=True, capture_output=True)

    ours, bare = alternate(lambda: run("-m", "vidrep", "--help"), lambda: run("-c", ""), rounds=7)
    yield "`vidrep --help`", f"{ours:.2f} s", f"Python: {bare:.2f} s", f"{ours:.2f} s", "0.5 s"
