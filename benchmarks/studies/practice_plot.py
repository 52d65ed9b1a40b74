"""Draw results/practice.json: the score against the steps taken in the environment.

python benchmarks/studies/practice_plot.py
"""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

ROOT = Path(__file__).parents[2]
PANELS = {
    "pendulum": ("Pendulum", "return"),
    "gridworld": ("GridWorld among diamonds", "success"),
    "pusht": ("Push-T", "return"),
    "cheetah": ("cheetah-run before video", "return"),
}
PRACTICE, PPO = "#d55e00", "#0072b2"


def draw(axes, found, metric):
    curve = [point for point in found.get("ppo", {}).get("0", ()) if point["step"]]
    steps, scores = ([point[key] for point in curve] for key in ("step", metric))
    axes.plot(steps, scores, ".-", color=PPO, label="PPO on a frozen encoder, with the reward")
    counts = sorted(int(each) for each in found if each != "ppo")
    seeds = [[each[metric] for each in found[str(count)].values()] for count in counts]
    for count, scores in zip(counts, seeds, strict=True):
        axes.plot([count] * len(scores), scores, "_", color=PRACTICE, markersize=12)
    means = [np.mean(each) for each in seeds]
    axes.plot(counts, means, "o-", color=PRACTICE, label="Practice, with no reward (dashes: seeds)")


if __name__ == "__main__":
    results = json.loads((ROOT / "results" / "practice.json").read_text())
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, (task, (title, metric)) in zip(figure.subplots(1, 4), PANELS.items(), strict=True):
        draw(axes, results[task], metric)
        axes.set(title=title, xlabel="steps in the environment", ylabel=metric, xscale="log")
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    lines = axes.get_legend_handles_labels()
    figure.legend(*lines, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "practice.png", dpi=110)
