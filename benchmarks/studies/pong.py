"""Train on Pong as the MST-DIM paper did, until its own rule stops, and probe along the way.

    python pong.py train mstdim|stdim
    python pong.py draw

A stopped command goes on from its checkpoint in runs/, with Adam's state, exactly as an unbroken
one. Each probe is under 40% masks, and scores the weights with the best validation loss so far.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

import vidrep
from vidrep.core.host import own_process
from vidrep.core.settings import derive_seed
from vidrep.report.atari import published
from vidrep.training.job import Job

ROOT = Path(__file__).parents[2]
PROBED_AT = (2500, 5000, 10_000, 20_000, 40_000, 60_000, 80_000, 100_000)
PUBLISHED = {"mstdim": "mstdim_0.4", "stdim": "stdim_masked_probe"}


def curve_of(objective):
    return ROOT / "results" / "curves" / f"pong-{objective}.csv"


def read(objective):
    with curve_of(objective).open() as file:
        return list(csv.DictReader(file))


def train(objective):
    data = vidrep.collect("atari:pong", "data/pong", frames=100_000, seed=0)
    seed = derive_seed(0, "probing")
    probing = vidrep.collect("atari:pong", "data/pong-probing", frames=50_000, seed=seed)
    folder = Path("runs", f"pong-{objective}")
    folder.mkdir(parents=True, exist_ok=True)
    job = Job(data, objective, {}, {"preset": "paper"}, "cpu")
    job.adapt()
    trainer = job.trainer(folder)
    if not trainer.state.steps:
        curve_of(objective).write_text("updates,best_update,validation_loss,f1\n")
    probed = max((int(row["updates"]) for row in read(objective)), default=0)
    for length in (*PROBED_AT, trainer.schedule.length):
        if length <= probed:
            continue
        trainer = job.trainer(folder)  # a finished one holds the best weights, not the last
        trainer.schedule = replace(trainer.schedule, length=length)
        state = trainer.run(f"Pretraining {objective}")
        if state.steps == probed:
            return  # it has stopped early
        f1 = vidrep.probe(job.encoder, probing, protocol="paper", noise="mask:ratio=0.4")["f1"]
        probed, loss = state.steps, state.validation["loss"]
        with curve_of(objective).open("a") as file:
            file.write(f"{probed},{state.best_step},{loss:.4f},{f1:.4f}\n")


def draw():
    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    for objective, condition in PUBLISHED.items():
        points = [(int(row["updates"]), float(row["f1"])) for row in read(objective)]
        (line,) = axes.plot(*zip(*points, strict=True), marker="o", label=objective)
        theirs = published()["f1"][condition]["pong"]
        axes.axhline(theirs, color=line.get_color(), linestyle="--", label="as published")
    axes.set(xscale="log", xlabel="Updates", ylabel="Probe F1 under masks", ylim=(0, 0.9))
    axes.minorticks_off()
    axes.set_xticks(ticks := [2500 * 2**n for n in range(6)], [f"{x:,}" for x in ticks])
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", ncols=2)
    figure.savefig(ROOT / "docs" / "images" / "pong.png", dpi=110)


if __name__ == "__main__":
    own_process()
    {"train": train, "draw": draw}[sys.argv[1]](*sys.argv[2:])
