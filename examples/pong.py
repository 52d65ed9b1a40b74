"""The game of the gameplay tutorial: record a scripted player, or let an agent play.

python examples/pong.py record FOLDER [--games 40] [--seconds 30]
python examples/pong.py play AGENT [--games 40] [--seconds 30]

It needs the `atari` extra. Both commands print the points won and lost.
"""

import argparse
from collections import Counter
from pathlib import Path

import ale_py
import av
import gymnasium

import vidrep

ACTIONS = {"none": 0, "up": 2, "down": 3}
RATE, HOLD = 30, 2  # frames a second, and how many of them a decision lasts
PADDLE, BALL = 51, 54  # where the console keeps their heights


def scripted(frame, memory):
    """Follow the ball, or wait in the middle while there is none."""
    gap = (int(memory[BALL]) or 120) - int(memory[PADDLE]) - 9
    return "none" if abs(gap) < 8 else "down" if gap > 0 else "up"


def rounds(choose, seed, seconds, points):
    """Yield each frame, with the key that is held from then on."""
    with gymnasium.make("ALE/Pong-v5", frameskip=60 // RATE) as game:
        frame, _ = game.reset(seed=seed)
        for number in range(round(seconds * RATE)):
            if number % HOLD == 0:
                key = choose(frame, game.unwrapped.ale.getRAM())
            yield frame, key
            frame, reward, over, _, _ = game.step(ACTIONS[key])
            points[reward] += 1
            if over:
                return


def record(folder, seed, seconds, points):
    """Write a video, as a screen recorder would, and for every fourth a log of the keys."""
    folder.mkdir(exist_ok=True)
    path, log, held = folder / f"game-{seed}.mp4", ["time,key,event"], "none"
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", RATE, width=160, height=210)
        for number, (frame, key) in enumerate(rounds(scripted, seed, seconds, points)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            events = [(held, "release"), (key, "press")] if key != held else []
            log += [f"{number / RATE:.3f},{k},{event}" for k, event in events if k != "none"]
            held = key
        video.mux(stream.encode())
    if seed % 4 == 0:
        path.with_suffix(".csv").write_text("\n".join([*log, ""]))


def play(folder, seed, seconds, points):
    agent = vidrep.load_agent(folder)
    agent.reset()

    def choose(frame, memory):
        return agent.action_names[agent.act(frame)]

    for _ in rounds(choose, 1000 + seed, seconds, points):  # games that were not recorded
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["record", "play"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=30)
    given, points = parser.parse_args(), Counter()
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    for seed in range(given.games):
        {"record": record, "play": play}[given.command](given.folder, seed, given.seconds, points)
    print(f"Won {points[1]} points, and lost {points[-1]}.")
