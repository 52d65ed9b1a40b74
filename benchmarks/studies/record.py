"""Record the datasets that the studies in this folder learn from.

    python benchmarks/studies/record.py [NAME ...]

Each dataset goes to data/NAME, beside this file. Those of dm_control need experts/ (see
demonstrators.py), and all but `cheetah` need a folder of natural videos, clips/.
"""

import os
import sys
from pathlib import Path

import numpy as np

import vidrep
from vidrep.data.films import save_mp4

VIDEO, COLOUR = "video:path=clips", "colour:scale=0.1"
DMC = {
    "cheetah": ("cheetah-run", []),
    "cheetah-video": ("cheetah-run", [VIDEO]),
    "cheetah-all": ("cheetah-run", [VIDEO, "camera:scale=0.1", COLOUR]),
    "walker-video": ("walker-run", [VIDEO]),
    "cheetah-colour": ("cheetah-run", [VIDEO, COLOUR]),
    "cheetah-video-unseen": ("cheetah-run", [f"{VIDEO},split=test"]),
    "cheetah-colour-unseen": ("cheetah-run", [f"{VIDEO},split=test", COLOUR]),
}
BEHIND = "diamonds:count=20,size=8,background"


def dmc(name):
    task, noise = DMC[name]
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


def pendulum():
    """Film the controller as a user would: MP4 files, each with a CSV of its actions."""
    policy, videos = "demonstrators.py:pendulum", Path("data", "pendulum-videos")
    played = vidrep.collect(
        "gym:Pendulum-v1", "data/pendulum-played", episodes=120, policy=policy, seed=100
    )
    for number, episode in enumerate(played.episodes):
        video = videos / f"swing-{number:03}.mp4"
        if not video.exists():
            save_mp4(video, episode.frames, rate=20, crf=23)
        np.savetxt(video.with_suffix(".csv"), episode.actions, header="action", comments="")
    vidrep.import_data(videos, "data/pendulum", continuous="action")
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


OTHERS = {"pendulum": pendulum, "gridworld": gridworld, "h264": h264}

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for name in sys.argv[1:] or [*OTHERS, *DMC]:
        played = OTHERS[name]() if name in OTHERS else dmc(name)
        mean = np.mean([episode.rewards.sum() for episode in played.episodes])
        print(f"{name}: the recordings' mean return is {mean:.1f}.", flush=True)
