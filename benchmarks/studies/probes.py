"""Print the probe tables of docs/results.md that are no study's.

    python benchmarks/studies/probes.py cheetah | rare | pretrained [FRAMES]

record.py makes the datasets, and pusht.toml says how to import Push-T. Runs go to runs/.
"""

import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import scipy.stats
import torch

import vidrep
from vidrep.data.splits import episode_spans, frames_of
from vidrep.nn.features import encode_frames
from vidrep.noise.spec import Noise

STEPS = 1000
MODELS = ("hf:microsoft/resnet-50", "hf:facebook/dinov2-small")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def trained(data, name, seed=0, **settings):
    run = Path("runs", f"{Path(data).name}-{re.sub(r'.*/', '', name)}-{seed}")
    how = {"objective": "random", "architecture": name} if name in MODELS else {"objective": name}
    vidrep.pretrain(data, run, seed=seed, **({"steps": STEPS} | how | settings))
    return run


def angles(result):
    """Return the mean R² of the cheetah's six joints, which follow its height and pitch."""
    found = [each["r2"] for name, each in result["variables"].items() if "position" in name]
    assert len(found) == 8
    return np.mean(found[2:])


def cheetah():
    for data in ("data/cheetah-video", "data/cheetah-colour"):
        for name in ("forward", "foreground"):
            runs = (trained(data, name, seed) for seed in range(3))
            missed = [1 - angles(vidrep.probe(run, f"{data}-unseen")) for run in runs]
            row(data, name, f"{np.mean(missed):.3f} ± {scipy.stats.sem(missed):.3f}")


def rare():
    """Draw an orange square, which wanders, into some episodes before a busy background."""
    noise = "diamonds:count=20,size=8,background"
    played = vidrep.collect("gridworld", "data/rare-played", frames=40_000, noise=noise, seed=100)

    def with_squares(name, every, seed):
        rng, episodes = np.random.default_rng(seed), []
        for number, episode in enumerate(played.episodes):
            episodes.append({"frames": (frames := episode.frames[:])})
            if number % every == 0:
                walk = rng.integers(48, size=2) + rng.integers(-2, 3, (len(frames), 2)).cumsum(0)
                places = walk.clip(0, 48)
                for frame, (y, x) in zip(frames, places, strict=True):
                    frame[y : y + 8, x : x + 8] = (255, 140, 0)
                episodes[-1]["labels"] = {"y": places[:, 0] / 48, "x": places[:, 1] / 48}
        return vidrep.import_data(episodes, Path("data", name), size="56x56")

    test = with_squares("rare-test", 1, seed=1)
    frames = torch.from_numpy(test.frames[::100])
    square = (frames == torch.tensor([255, 140, 0])).all(dim=3)
    for every in (1, 4, 50):
        data = with_squares(f"rare-{every}", every, seed=0).path
        run = trained(data, "foreground", steps=500)
        kept = vidrep.load_objective(run, data)[1].kept[0].foreground(frames)[square].mean()
        row(
            f"{1 / every:.0%}", f"{kept:.2f}", f"{vidrep.probe(run, test, frames=10_000)['r2']:.2f}"
        )


def pretrained(frames="10000"):
    tasks = {
        "data/gridworld": ("data/gridworld", lambda result: result["f1"]),
        "data/cheetah-video": ("data/cheetah-video-unseen", angles),
        "data/pusht": ("data/pusht", lambda result: result["r2"]),
    }
    for name in ("random", "forward", "foreground", *MODELS):
        scores = []
        for data, (probed, score) in tasks.items():
            run = trained(data, name)
            scores.append(f"{score(vidrep.probe(run, probed, frames=int(frames))):.3f}")
        dataset, encoder = vidrep.open_dataset(probed), vidrep.load_encoder(run)
        some = frames_of(episode_spans(dataset))[: 64 if name in MODELS else 4096]
        began = time.process_time()
        encode_frames(encoder, dataset, some, Noise(), 0)
        row(name, *scores, f"{1000 * (time.process_time() - began) / len(some):.2g} ms")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    {"cheetah": cheetah, "rare": rare, "pretrained": pretrained}[sys.argv[1]](*sys.argv[2:])
