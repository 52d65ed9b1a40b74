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
from torch.nn.parallel import DistributedDataParallel

from vidrep.core import ranks
from vidrep.core.devices import has_mixed_precision, mixed_precision, reseed, seeded
from vidrep.core.errors import VidrepError, require
from vidrep.core.plugins import has_user_code
from vidrep.core.progress import progress
from vidrep.core.settings import derive_seed
from vidrep.nn.bottleneck import Quantiser
from vidrep.nn.encoder import Encoder, FrameEncoder
from vidrep.nn.pretrained import Pretrained
from vidrep.objectives.base import Batch, Objective
from vidrep.runs.metrics import Metrics, of_stage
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
PRETRAINED_SHARE = 0.03  # of the rate; the whole of it would erase what a pretrained model knows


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
    weight_decay: float = 0.0
    keep_best: bool = True
    """End with the weights that were best on validation, instead of the last."""
    most_updates: int | None = None
    """Where the length is a time: hurry the schedule along, so as to end after these."""
    start: int = 0
    """The updates of a run that is being extended. The rate's schedule begins anew from there."""
    divided: bool = True
    """Whether ranks share out each batch. Otherwise each does all of it."""
    gradient_limit: float | None = None

    def position(self, state: "TrainingState") -> float:
        if not self.timed:
            return state.steps
        hurried = self.length * state.steps / self.most_updates if self.most_updates else 0
        return min(max(state.seconds, hurried), self.length)

    def rate(self, position: float) -> float:
        if not self.decay:
            return self.learning_rate
        position, length = position - self.start, self.length - self.start
        warm = min(1.0, (position + 1) / (WARMUP_SHARE * length))
        return self.learning_rate * warm * (1 + math.cos(math.pi * position / length)) / 2


@dataclass
class TrainingState:
    steps: int = 0
    seconds: float = 0.0
    """Spent on updates."""
    best_step: int = 0
    validation: dict[str, float] = field(default_factory=dict)
    """At the best step."""
    stale: int = 0
    """Validations since the best one."""


class Model(nn.Module):
    """An encoder and an objective. `forward` is the whole loss, as data parallelism needs."""

    def __init__(self, encoder: FrameEncoder, objective: Objective) -> None:
        super().__init__()
        self.encoder, self.objective = encoder, objective

    @property
    def quantisers(self) -> list[Quantiser]:
        """Those that are being trained."""
        learning = (each for each in self.encoder.modules() if isinstance(each, Encoder))
        return [each.quantiser for each in learning if each.quantiser and not each.frozen]

    def groups(self) -> list[dict[str, Any]]:
        """Return the weights that learn, with their share of the learning rate."""
        models = (each.model for each in self.modules() if isinstance(each, Pretrained))
        gentle = {id(each) for model in models for each in model.parameters()}
        groups: dict[float, list[Tensor]] = defaultdict(list)
        for each in self.parameters():
            if each.requires_grad:
                groups[PRETRAINED_SHARE if id(each) in gentle else 1].append(each)
        return [{"params": weights, "share": share} for share, weights in groups.items()]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the objective's terms. In training, `commitment` is to be added to `loss`."""
        losses: dict[str, Tensor] = self.objective(self.encoder, batch)
        for quantiser in self.quantisers if self.training else ():
            losses["commitment"] = quantiser.take_commitment()
        return losses


class Trainer:
    """Trains the objective's heads and, unless it is frozen, the encoder."""

    def __init__(
        self,
        encoder: FrameEncoder,
        objective: Objective,
        batches: tuple[Batches, Batches],
        schedule: Schedule,
        folder: Path | None,
        compiled: bool = False,
        stage: str = "",
    ) -> None:
        """Without a `folder` it writes nothing, and cannot be resumed."""
        self.schedule, self.folder, self._stage = schedule, folder, stage
        self._path = folder and of_stage(folder / CHECKPOINT, stage)
        self.training, self.validation = batches
        self.device = self.training.device
        self.model = Model(encoder, objective).to(self.device)
        require(
            not schedule.divided or schedule.batch_size >= 2 * ranks.count(),
            f"A batch of {schedule.batch_size} is too small for {ranks.count()} ranks. Give a "
            f"--batch-size of at least {2 * ranks.count()}.",
        )
        self.optimiser = torch.optim.AdamW(
            self.model.groups(),
            schedule.learning_rate,
            eps=schedule.adam_epsilon,
            weight_decay=schedule.weight_decay,
            fused=True,
        )
        self._mixed = has_mixed_precision(self.device) and (
            self.device.type != "cpu" or not has_user_code(self.model)
        )
        # CUDA graphs reuse their outputs, and the quantiser keeps its losses from call to call.
        graphs = self.device.type == "cuda" and not self.model.quantisers
        mode = "reduce-overhead" if graphs else "default"
        self.state = TrainingState(schedule.start)
        self.best: dict[str, Tensor] = {}
        if self._path and self._path.exists():
            groups, notes = load_tensors(self._path)
            self.model.load_state_dict(groups["model"])
            restore_optimiser(self.optimiser, groups.get("optimiser", {}))
            self.best, self.state = groups.get("best", {}), TrainingState(**notes)
        self.resumed_from, model = self.state.steps, self.model
        shared = (
            DistributedDataParallel(model, find_unused_parameters=True)
            if ranks.count() > 1
            else model
        )
        self._losses = torch.compile(shared, mode=mode) if compiled else shared

    def run(self, title: str, tensorboard: bool = False) -> TrainingState:
        """Train to the end, and leave the model in evaluation mode."""
        schedule, state = self.schedule, self.state
        unit = "seconds" if schedule.timed else "updates"
        self._checkpoint()
        self.training.feed.preload()
        with (
            closing(Metrics(self.folder, state.steps, tensorboard, self._stage)) as metrics,
            progress(title, schedule.length, unit, int(schedule.position(state))) as advance,
            seeded(schedule.seed, self.device),
            ranks.dividing(schedule.batch_size if schedule.divided else 0),
        ):
            while (position := schedule.position(state)) < schedule.length:
                if 0 < schedule.patience <= state.stale:
                    break
                began = time.monotonic()
                values = self.update()
                taken = time.monotonic() - began
                state.seconds += ranks.agreed(taken) if schedule.timed else taken
                reached = schedule.position(state)
                if state.steps % LOG_EVERY == 0:
                    metrics.write(state.steps, "train", values)
                due = state.steps % schedule.validate_every == 0 or reached == schedule.length
                if due and self.folder:
                    metrics.write(state.steps, "validation", self._validate())
                if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                    self._checkpoint()
                advance(int(reached) - int(position), f"loss {values['loss']:.4g}")
        self._checkpoint()
        if schedule.keep_best:
            self.model.load_state_dict(self.best)
        self.model.eval()
        return state

    def update(self) -> dict[str, float]:
        step = self.state.steps
        seed, following = (derive_seed(self.schedule.seed, "update", step + n) for n in (0, 1))
        reseed(seed + 1, self.device)  # for dropout and the like; apart from the batch's noise
        self.model.train()
        batch = self.training.draw(self.schedule.batch_size, seed)
        device = self.device
        if device.type != "cpu" or torch.get_num_threads() > 1:  # else no core is spare
            self.training.expect(self.schedule.batch_size, following)
        with mixed_precision(device, self._mixed):
            losses = self._losses(batch)
        total = losses["loss"] + losses.get("commitment", 0)
        values = ranks.means({name: loss.item() for name, loss in losses.items()})
        self._require_finite(values["loss"] + values.get("commitment", 0), "loss")
        for group in self.optimiser.param_groups:
            group["lr"] = group["share"] * self.schedule.rate(self.schedule.position(self.state))
        self.optimiser.zero_grad()
        (total * ranks.weight()).backward()
        if self.schedule.gradient_limit:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.schedule.gradient_limit)
        self.optimiser.step()
        self.state.steps += 1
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
            reseed(seed + 1, self.device)
            losses = self.model(self.validation.draw(size, seed))
            for name, loss in ranks.means({n: x.item() for n, x in losses.items()}).items():
                means[name] += loss / count
        self._require_finite(means["loss"], "validation loss")
        for quantiser in self.model.quantisers:
            means.update(quantiser.take_usage())
        state = self.state
        state.stale += 1
        if means["loss"] < state.validation.get("loss", math.inf):
            state.best_step, state.validation, state.stale = state.steps, dict(means), 0
            if self.schedule.keep_best:
                self.best = {name: each.clone() for name, each in self.model.state_dict().items()}
        return means

    def _checkpoint(self) -> None:
        model = self.model.state_dict()
        self._require_finite(sum(each.sum().item() for each in model.values()), "weights")
        groups = {"model": model, "best": self.best, "optimiser": optimiser_tensors(self.optimiser)}
        if self._path and ranks.is_first():
            save_tensors(self._path, groups, asdict(self.state))
        self._saved_at = time.monotonic()

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            kept = f"The last good checkpoint is kept in {self._path}. " * bool(self._path)
            raise VidrepError(
                f"Training stopped at step {self.state.steps + 1}: the {what} became {value}, "
                f"which is not finite. {kept}Try a lower --learning-rate, with a new --out."
            )
