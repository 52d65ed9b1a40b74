"""Updates on a GPU, with and without `--compiled`."""

from collections.abc import Iterator
from pathlib import Path

import torch

import vidrep
from benchmarks.timing import Row, alternate
from vidrep.training.job import Job

UPDATES = 50


def cuda(folder: Path) -> Iterator[Row]:
    if not torch.cuda.is_available():
        return
    maze = vidrep.collect("gridworld", folder / "maze", frames=5000, size="64x64", noise="diamonds")
    pong = vidrep.collect("atari:pong", folder / "pong", frames=3000)
    for work, data, objective, settings in (
        ("`forward` update", maze, "forward", {}),
        ("MST-DIM update", pong, "mstdim", {"preset": "paper"}),
    ):
        trainers = []
        for compiled in (False, True):
            job = Job(data, objective, {}, settings, "cuda")
            job.adapt()
            job.training.feed.preload()
            trainers.append(job.trainer(folder, compiled))
        works = (lambda x=x: [x.update() for _ in range(UPDATES)] for x in trainers)
        plain, compiled = (1000 * each / UPDATES for each in alternate(*works, rounds=5))
        yield (
            f"{work}, {torch.cuda.get_device_name()}",
            f"compiled: {compiled:.1f} ms",
            f"not compiled: {plain:.1f} ms",
            f"{plain / compiled:.2f}x faster",
            "",
        )
