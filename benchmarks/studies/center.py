"""Defend the Center among diamonds: ACRO on actions that were guessed after a little practice.

    vidrep study doom-center --only objective=foreground --out benchmarks/studies/runs/doom-center
    python benchmarks/studies/center.py SEED

It takes that study's video without its actions, and has the same PPO. The figures go to
results/practice.json.
"""

import json
import os
import sys
from pathlib import Path

from practice import RUNS, store

import vidrep

STUDY, ENV, STEPS = Path("runs", "doom-center"), "doom:defend_the_center", 3000
NOISE = "diamonds:count=10,size=4"


def video(seed):
    for result in STUDY.glob("results/collect-*.json"):
        if json.loads(result.read_text())["config"]["settings"]["seed"] == seed:
            return STUDY / "stages" / result.stem
    sys.exit(f"{STUDY} has no video of seed {seed}. Run the study first.")


def learn(seed):
    folder = RUNS / f"center-{seed}"
    bare = vidrep.import_data(video(seed), folder / "bare", action_share=0)
    vidrep.label(bare, folder / "guessed", env=ENV, practice=STEPS, env_noise=NOISE, seed=seed)
    vidrep.pretrain(folder / "guessed", folder / "run", objective="acro", seed=seed)
    score = vidrep.rl(folder / "run", ENV, noise=NOISE, seed=seed)
    store("center", STEPS, seed, {key: score[key] for key in ("return", "return_error")})


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    learn(int(sys.argv[1]))
