"""Record the demonstrations that the studies in this folder learn from.

    python benchmarks/imitation/record.py [NAME ...]

Each dataset goes to data/NAME, beside this file. Those of dm_control need experts/ (see
demonstrators.py), and all but `cheetah` need a folder of natural videos, clips/.
"""

import os
import sys
from pathlib import Path

import numpy as np

import vidrep
from vidrep.data.films import save_mp4

VIDEO = "video:path=clips"
DMC = {
    "cheetah": ("cheetah-run", []),
    "cheetah-video": ("cheetah-run", [VIDEO]),
    "cheetah-all": ("cheetah-run", [VIDEO, "camera:scale=0.1", "colour:scale=0.1"]),
    "walker-video": ("walker-run", [VIDEO]),
}


def dmc(name):
    task, noise = DMC[name]
    return vidrep.collect(
        f"dmc:{task}",
        Path("data", name),
        episodes=200,
        policy=f"demonstrators.py:{task.replace('-', '_')}",
        action_noise=0.1,
        action_repeat=2,
        noise=noise,
        seed=100,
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


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for name in sys.argv[1:] or ["pendulum", *DMC]:
        played = pendulum() if name == "pendulum" else dmc(name)
        mean = np.mean([episode.rewards.sum() for episode in played.episodes])
        print(f"{name}: the demonstrations' mean return is {mean:.1f}.", flush=True)
