"""The default updates, beside their arithmetic at the rate of a matrix product."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import vidrep
from benchmarks.timing import Row, alternate
from vidrep.core.devices import CPU, PRECISION, has_mixed_precision
from vidrep.data.columns import ACTION, to_column
from vidrep.data.components import Component
from vidrep.imitation.clone import PredictActions, new_policy
from vidrep.imitation.encoders import seen_by
from vidrep.imitation.imitate import METHODS
from vidrep.imitation.preparing import prepare
from vidrep.imitation.settings import PIPELINE, ImitateSettings
from vidrep.imitation.vectors import source_for
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed
from vidrep.training.job import Job
from vidrep.training.loop import Schedule, Trainer

SIDES, UPDATES = {"cpu": 1536, "cuda": 8192}, 10


def against_arithmetic(work: str, trainer: Trainer, target: str) -> Iterator[Row]:
    """The product has the precision that the update uses."""
    device, side = trainer.device, SIDES[trainer.device.type]
    trainer.training.feed.preload()
    with FlopCounterMode(display=False) as counter:
        trainer.update()
    gflop = counter.get_total_flops() / 1e9
    precision = "bfloat16" if has_mixed_precision(device) else "float32"
    square = torch.rand(side, side, device=device, dtype=getattr(torch, precision))
    updates, product = alternate(  # `item` waits for the device, as an update does
        lambda: [trainer.update() for _ in range(UPDATES)],
        lambda: (square @ square)[0, 0].item(),
        rounds=8,
    )
    seconds, rate = updates / UPDATES, 2 * side**3 / 1e9 / product
    arithmetic = f"{gflop:.2f} GFLOP at {rate:.0f} a second in {precision}"
    yield work, f"{1000 * seconds:.1f} ms", arithmetic, f"{seconds * rate / gflop:.2f}x", target


def trainers(folder: Path, device: torch.device) -> Iterator[tuple[str, Trainer]]:
    data = vidrep.collect("gridworld", folder / "updated", frames=5000, size="96x96")
    for objective in ("keypoints", "forward"):
        job = Job(data, objective, {}, {}, str(device))
        job.adapt()
        yield f"`{objective}`, 96x96", job.trainer(folder)
    places = to_column(ACTION, np.random.default_rng(0).normal(size=(len(data.frames), 2)))
    data = data.with_column(ACTION, places, (Component("x", "number"), Component("y", "number")))
    asked = ImitateSettings(head="flow", history=2, chunk=16, execute=8)
    work = prepare(data, PIPELINE, METHODS[PIPELINE].plan, None, asked, str(device))
    work.job.adapt()
    encoder, config = work.job.encoder.freeze(), work.stages.config
    seen = seen_by(work.stages, work.data, encoder)
    seen = replace(seen, actions=places)
    policy = new_policy(work.stages, seen, encoder)
    loss, feed = PredictActions(policy), Feed(source_for(policy.body, seen.dataset), device)
    batches = Batches(feed, seen.spans, loss.window, Sampling(keep_uint8=True))
    schedule = Schedule(config.steps, config.batch_size, config.learning_rate, True, 1000, 0, 0)
    yield "A `flow` head", Trainer(policy.body, loss, (batches, batches), schedule, None)


def defaults(folder: Path, device: torch.device = CPU) -> Iterator[Row]:
    """Where updates are in bfloat16, they are also timed in float32."""
    for precision in ["auto", "float32"][: 1 + has_mixed_precision(device)]:
        with mock.patch.dict(os.environ, {PRECISION: precision}):
            for name, trainer in trainers(folder, device):
                yield from against_arithmetic(name, trainer, "2x")
