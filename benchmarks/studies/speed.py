"""Push-T's score against the time of the whole `vidrep imitate --steps N` command.

    python benchmarks/studies/speed.py time STEPS ... [--seed SEED]    # on an idle machine
    python benchmarks/studies/speed.py play

pusht.toml says how to import the data. `play` scores the agents that have been timed, and draws
results/speed.json.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from matplotlib.figure import Figure

import vidrep

ROOT = Path(__file__).resolve().parents[2]
RESULTS, STARTS, DIFFUSION_POLICY = ROOT / "results" / "speed.json", 200, 0.959


def agent(run):
    return f"runs/speed-{run['steps']}-{run['seed']}"


def timed(run):
    command = [Path(sys.executable).with_name("vidrep"), "imitate", "data/pusht", "--overwrite"]
    options = [f"--{name}={value}" for name, value in {**run, "out": agent(run)}.items()]
    began = time.perf_counter()
    subprocess.run([*command, *options], check=True)
    return run | {"seconds": round(time.perf_counter() - began)}


def played(run):
    score = vidrep.play(agent(run), "pusht", episodes=STARTS, seed=run["seed"])
    return run | {name: round(score[name], 3) for name in ("return", "return_error", "success")}


def draw(runs):
    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.subplots()
    minutes = [run["seconds"] / 60 for run in runs]
    scores, errors = ([run[key] for run in runs] for key in ("return", "return_error"))
    axes.errorbar(minutes, scores, errors, fmt="o", color="#d55e00", label="vidrep imitate")
    axes.axhline(DIFFUSION_POLICY, ls="--", color="#0072b2", label="Diffusion Policy, published")
    axes.set(xlabel="minutes of two cores", ylabel="coverage of the goal")
    axes.set(xlim=(0, 1.1 * max(minutes)), ylim=(None, 1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["time", "play"])
    parser.add_argument("steps", type=int, nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    runs = {agent(run): run for run in json.loads(RESULTS.read_text())} if RESULTS.exists() else {}
    if asked.what == "time":
        found = (timed({"steps": steps, "seed": asked.seed}) for steps in asked.steps)
    else:
        found = map(played, [run for run in runs.values() if "return" not in run])
    for run in found:
        runs[agent(run)] = run
        RESULTS.write_text(json.dumps(list(runs.values()), indent=1) + "\n")
    if asked.what == "play":
        draw(list(runs.values()))
