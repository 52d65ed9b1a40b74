"""The default updates, beside their arithmetic at the rate of a matrix product."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

import vidrep
from benchmarks.timing import Row, alternate
from vidrep.core.devices import CPU, has_mixed_precision
from vidrep.data.reading import Observations
from vidrep.imitation.clone import PredictActions, new_policy
from vidrep.imitation.encoders import untrained
from vidrep.imitation.imitate import METHODS
from vidrep.imitation.preparing import prepare
from vidrep.imitation.settings import ImitateSettings
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed
from vidrep.training.job import Job
from vidrep.training.loop import Schedule, Trainer

SIDE = 1536


def against_arithmetic(work: str, trainer: Trainer, target: str) -> Iterator[Row]:
    with FlopCounterMode(display=False) as counter:
        trainer.update()
    gflop = counter.get_total_flops() / 1e9
    squares = {"float32": torch.rand(SIDE, SIDE)}
    if has_mixed_precision(CPU):
        squares["bfloat16"] = squares["float32"].bfloat16()
    products = (lambda x=x: x @ x for x in squares.values())
    five, *others = alternate(lambda: [trainer.update() for _ in range(5)], *products, rounds=8)
    for name, seconds in zip(squares, others, strict=True):
        rate = 2 * SIDE**3 / 1e9 / seconds
        arithmetic = f"{gflop:.1f} GFLOP at {rate:.0f} a second in {name}"
        yield work, f"{200 * five:.0f} ms", arithmetic, f"{five / 5 * rate / gflop:.2f}x", target


def defaults(folder: Path) -> Iterator[Row]:
    noise = "diamonds:count=20,size=8,background"
    data = vidrep.collect("gridworld", folder / "busy", frames=10_000, size="64x64", noise=noise)
    for objective in ("forward", "foreground"):
        job = Job(data, objective, {}, {}, "cpu")
        job.adapt()
        yield from against_arithmetic(f"`{objective}` update", job.trainer(folder), "1.5x")
    work = prepare(data, "clone", METHODS["clone"].plan, None, ImitateSettings(), "cpu")
    config = work.stages.config
    network = untrained(work.stages, work.data, "policy", config.history)
    policy = new_policy(work.stages, work.data, network)
    loss, sampling = PredictActions(policy), Sampling(keep_uint8=True, shift=config.shift)
    batches = Batches(
        Feed(Observations(data, policy.observation), CPU), work.data.spans, loss.window, sampling
    )
    schedule = Schedule(config.steps, config.batch_size, config.learning_rate, True, 1000, 0, 0)
    trainer = Trainer(policy.body, loss, (batches, batches), schedule, folder)
    yield from against_arithmetic("`imitate` update", trainer, "1.5x")
