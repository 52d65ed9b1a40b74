"""Film the scripted Pendulum controller as a user would: MP4 files, a few with a CSV beside them.

python benchmarks/imitation/pendulum_videos.py OUT [SEED]

This leaves the imported dataset in OUT/data.
"""

import sys
from pathlib import Path

import numpy as np

import vidrep
from vidrep.data.films import save_mp4

EPISODES, LABELLED = 120, 10


def make(out, seed=0):
    policy = f"{Path(__file__).with_name('demonstrators.py')}:pendulum"
    played = vidrep.collect(
        "gym:Pendulum-v1",
        Path(out, "played"),
        episodes=EPISODES,
        policy=policy,
        seed=int(seed),
        workers=2,
    )
    for number, episode in enumerate(played.episodes):
        video = Path(out, "videos", f"swing-{number:03}.mp4")
        save_mp4(video, episode.frames, rate=20, crf=23)
        if number < LABELLED:
            np.savetxt(video.with_suffix(".csv"), episode.actions, header="action", comments="")
    vidrep.import_data(Path(out, "videos"), Path(out, "data"), continuous="action")
    return np.mean([episode.rewards.sum() for episode in played.episodes])


if __name__ == "__main__":
    print(f"The controller's mean return is {make(*sys.argv[1:]):.1f}.")
