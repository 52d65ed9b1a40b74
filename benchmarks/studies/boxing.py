"""Train MST-DIM on Boxing as its paper did, for two hours, and probe it along the way.

    python benchmarks/studies/boxing.py train OUT
    python benchmarks/studies/boxing.py draw OUT/curve.csv PICTURE.png

One run is extended again and again, and OUT keeps a copy of it at each length. The scores go to
OUT/curve.csv. The two hours include the probes.
"""

import csv
import shutil
import sys
import time
from pathlib import Path

from matplotlib.figure import Figure

import vidrep
from vidrep.core.host import own_process
from vidrep.core.settings import derive_seed
from vidrep.report.atari import published

SECONDS = 2 * 3600
EPOCH = 1250  # updates
LONGEST_STRETCH = 8 * EPOCH
MASK = "mask:ratio=0.4"


def train(out):
    out.mkdir(exist_ok=True)
    data = vidrep.collect("atari:boxing", out / "data", frames=100_000, seed=0)
    probing = vidrep.collect(
        "atari:boxing", out / "probing", frames=50_000, seed=derive_seed(0, "probing")
    )
    steps, stretch, began = 0, EPOCH, time.monotonic()
    with (out / "curve.csv").open("w", buffering=1, newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["updates", "minutes", "validation_loss", "f1"])
        while stretch:
            steps += stretch
            run = vidrep.pretrain(
                data, out / "run", objective="mstdim", preset="paper", steps=steps
            )
            kept = shutil.copytree(out / "run", out / f"run-{steps}")
            f1 = vidrep.probe(kept, probing, protocol="paper", noise=MASK)["f1"]
            loss, spent = run["validation"]["loss"], time.monotonic() - began
            table.writerow([steps, round(spent / 60, 1), round(loss, 4), round(f1, 4)])
            affordable = max(0, int((SECONDS - spent) * steps / spent / EPOCH)) * EPOCH
            stretch = min(steps, LONGEST_STRETCH, affordable)


def draw(curve, picture):
    with curve.open() as file:
        points = [(int(row["updates"]), float(row["f1"])) for row in csv.DictReader(file)]
    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), marker="o", label="vidrep")
    theirs = published()["f1"]["mstdim_0.4"]["boxing"]
    axes.plot(100 * EPOCH, theirs, "k*", markersize=12, label="published, at its longest training")
    axes.set(xscale="log", xlabel="Updates", ylabel="Probe F1", ylim=(0, 0.6))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    own_process()
    {"train": train, "draw": draw}[sys.argv[1]](*map(Path, sys.argv[2:]))
