"""The training loop: optimiser, validation, early stopping, checkpoints and progress.

Every random draw of a step is seeded by the step's number. A checkpoint therefore needs no random
state, and a resumed run repeats an unbroken one exactly.
"""

import math
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from vidrep.core.devices import has_mixed_precision, seeded
from vidrep.core.errors import VidrepError
from vidrep.core.progress import progress
from vidrep.core.settings import derive_seed
from vidrep.nn.encoder import Encoder, FrameEncoder
from vidrep.objectives.base import Objective
from vidrep.runs.metrics import Metrics
from vidrep.runs.tensors import (
    CHECKPOINT,
    load_tensors,
    optimiser_tensors,
    restore_optimiser,
    save_tensors,
)
from vidrep.training.batches import Batches

CHECKPOINT_SECONDS = 20.0
LOG_EVERY = 25
VALIDATION_BATCHES = 16
WARMUP_SHARE = 0.03


@dataclass(frozen=True)
class Schedule:
    length: int
    """Updates, or seconds if `timed`."""
    batch_size: int
    learning_rate: float
    decay: bool
    """Warm up, then follow a cosine down to zero, instead of a constant rate."""
    validate_every: int
    patience: int
    """Stop after this many validations without a better loss; 0 never stops early."""
    seed: int
    adam_epsilon: float = 1e-8
    timed: bool = False

    def position(self, standing: "Standing") -> float:
        return min(standing.seconds, self.length) if self.timed else standing.steps

    def rate(self, position: float) -> float:
        if not self.decay:
            return self.learning_rate
        warm = min(1.0, (position + 1) / (WARMUP_SHARE * self.length))
        return self.learning_rate * warm * (1 + math.cos(math.pi * position / self.length)) / 2


@dataclass
class Standing:
    steps: int = 0
    seconds: float = 0.0
    """Spent on updates."""
    best_step: int = 0
    validation: dict[str, float] = field(default_factory=dict)
    """At the best step."""
    stale: int = 0
    """Validations since the best one."""


class Trainer:
    """Trains the objective's heads and, unless it is frozen, the encoder."""

    def __init__(
        self,
        encoder: FrameEncoder,
        objective: Objective,
        batches: tuple[Batches, Batches],
        schedule: Schedule,
        folder: Path,
        compiled: bool = False,
    ) -> None:
        self.encoder: Any = encoder
        self.objective, self.schedule = objective, schedule
        self.training, self.validation = batches
        self.folder = folder
        learning = isinstance(encoder, Encoder) and not encoder.frozen
        self.quantiser: Any = encoder.quantiser if learning else None
        self.model = nn.ModuleDict({"encoder": encoder, "objective": objective})
        self.model.to(self.training.device)
        weights = [each for each in self.model.parameters() if each.requires_grad]
        self.optimiser = torch.optim.Adam(
            weights, schedule.learning_rate, eps=schedule.adam_epsilon, fused=True
        )
        self._mixed = has_mixed_precision(self.training.device)
        # CUDA graphs reuse their outputs, and the quantiser keeps its losses from call to call.
        graphs = self.training.device.type == "cuda" and self.quantiser is None
        mode = "reduce-overhead" if graphs else "default"
        self._loss = torch.compile(objective.loss, mode=mode) if compiled else objective.loss
        self.standing = Standing()
        self.best: dict[str, Tensor] = {}
        if (folder / CHECKPOINT).exists():
            groups, notes = load_tensors(folder / CHECKPOINT)
            self.model.load_state_dict(groups["model"])
            restore_optimiser(self.optimiser, groups.get("optimiser", {}))
            self.best, self.standing = groups.get("best", {}), Standing(**notes)
        self.resumed_from = self.standing.steps

    def run(self, title: str, tensorboard: bool = False) -> Standing:
        """Train to the end, and leave the model with its best weights, in evaluation mode."""
        schedule, standing = self.schedule, self.standing
        self._checkpoint()
        self.training.feed.settle()
        with (
            closing(Metrics(self.folder, standing.steps, tensorboard)) as metrics,
            progress(title, schedule.length, int(schedule.position(standing))) as advance,
            seeded(schedule.seed),
        ):
            while (position := schedule.position(standing)) < schedule.length:
                if 0 < schedule.patience <= standing.stale:
                    break
                began = time.monotonic()
                values = self.update()
                standing.seconds += time.monotonic() - began
                reached = schedule.position(standing)
                if standing.steps % LOG_EVERY == 0:
                    metrics.write(standing.steps, "train", values)
                if standing.steps % schedule.validate_every == 0 or reached == schedule.length:
                    metrics.write(standing.steps, "validation", self._validate())
                if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                    self._checkpoint()
                advance(int(reached) - int(position), f"loss {values['loss']:.4g}")
        self._checkpoint()
        self.model.load_state_dict(self.best)
        self.model.eval()
        return standing

    def update(self) -> dict[str, float]:
        step = self.standing.steps
        seed, following = (derive_seed(self.schedule.seed, "update", step + n) for n in (0, 1))
        torch.manual_seed(seed + 1)  # for dropout and the like; apart from the batch's noise
        self.model.train()
        batch = self.training.draw(self.schedule.batch_size, seed)
        device = self.training.device
        if device.type != "cpu" or torch.get_num_threads() > 1:  # else no core is spare
            self.training.expect(self.schedule.batch_size, following)
        with torch.autocast(
            "cuda" if device.type == "cuda" else "cpu", torch.bfloat16, self._mixed
        ):
            losses = self._loss(self.encoder, batch)
        total = losses["loss"]
        if self.quantiser is not None:
            losses["commitment"] = self.quantiser.take_commitment()
            total = total + losses["commitment"]
        values = {name: loss.item() for name, loss in losses.items()}
        self._require_finite(total.item(), "loss")
        for group in self.optimiser.param_groups:
            group["lr"] = self.schedule.rate(self.schedule.position(self.standing))
        self.optimiser.zero_grad()
        total.backward()
        self.optimiser.step()
        self.standing.steps += 1
        return values

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        """Score the same batches each time, so that differences come from the weights alone."""
        self.model.eval()
        size = self.schedule.batch_size
        count = min(VALIDATION_BATCHES, math.ceil(len(self.validation.sampler) / size))
        means: dict[str, float] = defaultdict(float)
        for number in range(count):
            seed = derive_seed(self.schedule.seed, "validation", number)
            torch.manual_seed(seed + 1)
            losses = self.objective.loss(self.encoder, self.validation.draw(size, seed))
            for name, loss in losses.items():
                means[name] += loss.item() / count
        self._require_finite(means["loss"], "validation loss")
        if self.quantiser is not None:
            means.update(self.quantiser.take_usage())
        standing = self.standing
        standing.stale += 1
        if means["loss"] < standing.validation.get("loss", math.inf):
            standing.best_step, standing.validation, standing.stale = standing.steps, dict(means), 0
            self.best = {name: each.clone() for name, each in self.model.state_dict().items()}
        return means

    def _checkpoint(self) -> None:
        model = self.model.state_dict()
        self._require_finite(sum(each.sum().item() for each in model.values()), "weights")
        groups = {"model": model, "best": self.best, "optimiser": optimiser_tensors(self.optimiser)}
        save_tensors(self.folder / CHECKPOINT, groups, asdict(self.standing))
        self._saved_at = time.monotonic()

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            raise VidrepError(
                f"Training stopped at step {self.standing.steps + 1}: the {what} became {value}, "
                f"which is not finite. The last good checkpoint is kept in "
                f"{self.folder / CHECKPOINT}. Try a lower --learning-rate, with a new --out."
            )
