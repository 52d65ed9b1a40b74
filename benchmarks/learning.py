"""Pretraining and probing, on all cores."""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import vidrep
from benchmarks import literal
from benchmarks.timing import Row, alternate
from benchmarks.updates import against_arithmetic
from vidrep.evaluation import linear
from vidrep.training.job import Job

MASK = "mask:ratio=0.4"


def _pong(folder: Path, frames: int) -> Job:
    data = vidrep.collect("atari:pong", folder / f"pong-{frames}", frames=frames, workers=2)
    return Job(data, "mstdim", {}, {"preset": "paper"}, "cpu")


def update(folder: Path) -> Iterator[Row]:
    job, plain = _pong(folder, 5000), _pong(folder, 5000)
    batch = job.training.draw(64, 0)
    torch.testing.assert_close(
        job.objective.loss(job.encoder, batch)["loss"],
        literal.loss(plain, *(frames[:, None, ..., 0].contiguous() for frames in batch.frames)),
    )
    weights = [*plain.encoder.parameters(), *plain.objective.parameters()]
    optimiser, rng = torch.optim.Adam(weights, 3e-4, eps=1e-5), np.random.default_rng(0)
    trainer, work = job.trainer(folder), "MST-DIM update"
    yield from against_arithmetic(work, trainer, "1.3x")
    ours, slow = alternate(trainer.update, lambda: literal.update(plain, optimiser, rng), rounds=10)
    times = f"{1000 * ours:.0f} ms", f"literal: {1000 * slow:.0f} ms"
    yield work, *times, f"{slow / ours:.2f}x faster", "2.5x"


def probing(folder: Path) -> Iterator[Row]:
    job, batches, rng = _pong(folder, 50_000), 30, np.random.default_rng(0)
    data, run = job.training.dataset, folder / "random"
    vidrep.pretrain(data, run, objective="random", preset="paper", whiten=True, noise=MASK)
    (before,) = alternate(lambda: literal.probe_updates(job, batches, rng), rounds=1)
    made, original = [0], linear._Softmax.update

    def counted(*arguments: object) -> None:
        made[0] += 1
        original(*arguments)

    with mock.patch.object(linear._Softmax, "update", counted):
        (ours,) = alternate(
            lambda: vidrep.probe(run, data, protocol="paper", noise=MASK, device="cpu"),
            rounds=1,
            warm=False,
        )
    (after,) = alternate(lambda: literal.probe_updates(job, batches, rng), rounds=1)
    slow = made[0] * (before + after) / 2 / batches
    work = "Probing 50,000 Pong frames, `paper` protocol"
    yield work, f"{ours:.0f} s", f"encoding each batch: {slow:,.0f} s", f"{slow / ours:.0f}x", "50x"


def waiting(folder: Path) -> Iterator[Row]:
    jobs = {"MST-DIM": _pong(folder, 5000)}
    for frames in (100_000, 1_000_000):
        data = vidrep.collect(
            "gridworld", folder / f"maze-{frames}", frames=frames, noise="diamonds", workers=2
        )
        jobs[f"`forward`, {frames:,} frames"] = Job(data, "forward", {}, {}, "cpu")
    for name, job in jobs.items():
        waited, total = _wait_and_update(job, folder)
        times = f"{1000 * waited:.1f} ms", f"the update: {1000 * (total - waited):.0f} ms"
        yield f"Waiting for data: {name}", *times, f"{waited / (total - waited):.1%}", "10%"


def _wait_and_update(job: Job, folder: Path) -> tuple[float, float]:
    """Return the mean seconds of an update spent in sampling, reading and noise, and in all."""
    job.adapt()
    trainer, spent = job.trainer(folder), []
    trainer.update()

    def timed(method):
        def call(*arguments):
            began = time.perf_counter()
            result = method(*arguments)
            spent.append(time.perf_counter() - began)
            return result

        return call

    job.training.draw, job.training.expect = timed(job.training.draw), timed(job.training.expect)
    began, count = time.perf_counter(), 0
    while (total := time.perf_counter() - began) < 5:
        trainer.update()
        count += 1
    return sum(spent) / count, total / count
