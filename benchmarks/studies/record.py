"""Record the datasets that the studies in this folder learn from.

    python benchmarks/studies/record.py [NAME ...]

Each dataset goes to data/NAME, beside this file. Those of dm_control need experts/ (see
demonstrators.py). Their backgrounds are fetched by clips.py.
"""

import os
import sys
from pathlib import Path

import clips
import demonstrators
import numpy as np

import vidrep
from vidrep.data.films import save_mp4
from vidrep.envs.doom import Doom

VIDEO, UNSEEN = (f"video:path=clips/{part},split=all" for part in clips.NAMES)
COLOUR = "colour:scale=0.1"
DMC = {
    "cheetah": ("cheetah-run", []),
    "cheetah-video": ("cheetah-run", [VIDEO]),
    "cheetah-all": ("cheetah-run", [VIDEO, "camera:scale=0.1", COLOUR]),
    "walker-video": ("walker-run", [VIDEO]),
    "cheetah-colour": ("cheetah-run", [VIDEO, COLOUR]),
    "cheetah-video-unseen": ("cheetah-run", [UNSEEN]),
    "cheetah-colour-unseen": ("cheetah-run", [UNSEEN, COLOUR]),
}
BEHIND = "diamonds:count=20,size=8,background"


def dmc(name):
    task, noise = DMC[name]
    if noise:
        clips.gather()
    return vidrep.collect(
        f"dmc:{task}",
        Path("data", name),
        episodes=40 if name.endswith("unseen") else 200,
        policy=f"demonstrators.py:{task.replace('-', '_')}",
        action_noise=0.1,
        action_repeat=2,
        noise=noise,
        seed=101 if name.endswith("unseen") else 100,
    )


def pendulum(name="pendulum", env="gym:Pendulum-v1"):
    """Film the controller as a user would: MP4 files, each with a CSV of its actions."""
    policy, videos = "demonstrators.py:pendulum", Path("data", f"{name}-videos")
    played = vidrep.collect(env, f"data/{name}-played", episodes=120, policy=policy, seed=100)
    for number, episode in enumerate(played.episodes):
        video = videos / f"swing-{number:03}.mp4"
        if not video.exists():
            save_mp4(video, episode.frames, rate=20, crf=23)
        np.savetxt(video.with_suffix(".csv"), episode.actions, header="action", comments="")
    vidrep.import_data(videos, f"data/{name}", continuous="action")
    return played


def gridworld():
    return vidrep.collect("gridworld", "data/gridworld", frames=20_000, noise="diamonds", seed=100)


def h264():
    """Bare MP4 files of GridWorld, at their own 56x56, so that compression smears the colours."""
    played = vidrep.collect("gridworld", "data/h264-played", noise=BEHIND, seed=100)
    for number, episode in enumerate(played.episodes):
        video = Path("data", "h264-videos", f"{number:05}.mp4")
        if not video.exists():
            save_mp4(video, episode.frames, rate=10, crf=23)
    vidrep.import_data("data/h264-videos", "data/h264", size="56x56")
    return played


def maze():
    """The shortest paths through that background, as MP4 files with a CSV each."""
    played = vidrep.collect(
        "gridworld", "data/maze-played", noise=BEHIND, policy="optimal", seed=100
    )
    for number, episode in enumerate(played.episodes):
        video = Path("data", "maze-videos", f"{number:05}.mp4")
        if len(episode) > 1 and not video.exists():
            save_mp4(video, episode.frames, rate=10, crf=23)
            log = video.with_suffix(".csv")
            np.savetxt(log, episode.actions, "%d", header="action", comments="")
    vidrep.import_data("data/maze-videos", "data/maze", size="56x56")
    return played


def doom():
    """Defend the Center, by a script that is told where the monsters are."""

    def episodes():
        with Doom("defend_the_center", 1) as game:
            game.seed(100)
            for _ in range(200):
                game.reset(game.rows)
                steps, ended = [], False
                while not ended:
                    frame = game.frames(game.rows)[0]
                    action = demonstrators.defender(game.read_labels(game.rows))
                    step = game.step(np.array([action]))
                    steps.append((frame, action, step.rewards[0]))
                    ended = step.ended[0]
                columns = map(np.array, zip(*steps, strict=True))
                yield dict(zip(("frames", "actions", "rewards"), columns, strict=True))

    return vidrep.import_data(episodes(), "data/doom", size="80x60")


OTHERS = {each.__name__: each for each in (pendulum, gridworld, h264, maze, doom)}
OTHERS["pendulum-arrow"] = lambda: pendulum("pendulum-arrow", "gym:arrow_pendulum:ArrowPendulum-v1")

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for name in sys.argv[1:] or [*OTHERS, *DMC]:
        played = OTHERS[name]() if name in OTHERS else dmc(name)
        mean = played.column("reward").values.sum() / len(played.episodes)
        print(f"{name}: the recordings' mean return is {mean:.1f}.", flush=True)
