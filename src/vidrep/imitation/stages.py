"""Build and train the models of one command, each in its share of the budget."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.core import ranks
from vidrep.core.settings import derive_seed
from vidrep.data.columns import ACTION, Column, ColumnType
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.splits import Spans
from vidrep.imitation.budget import Budget
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.imitation.vectors import has_vectors, source_for
from vidrep.nn.encoder import as_tensors
from vidrep.nn.sliding import Sliding
from vidrep.nn.training_data import noisy_batches
from vidrep.noise.spec import Noise
from vidrep.objectives.base import Objective
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed
from vidrep.training.loop import Schedule, Trainer

WEIGHT_DECAY = 0.05
CLONED = "cloned"  # a column that is known where a chunk may begin


@dataclass(frozen=True)
class Stages:
    config: Any
    observation: ObservationSpec
    noise: Noise
    device: torch.device
    budget: Budget
    stores: bool = True
    """Whether an encoder is frozen, and so runs only once for each frame."""
    folder: Path | None = None
    """Without one, every training is a short trial, which is not kept."""
    choices: dict[str, Any] = field(default_factory=dict)
    """See `choose`."""
    _feeds: dict[tuple[int, str], Feed] = field(default_factory=dict)

    def on_trial(self, updates: int) -> "Stages":
        """Return stages that keep nothing, and have so many updates each."""
        budget = copy.copy(self.budget)
        budget.trial_updates = updates
        return replace(self, folder=None, budget=budget)

    def train(
        self,
        name: str,
        data: Demonstrations,
        body: Sliding,
        objective: Objective,
        labelled: Sliding | None = None,
        **changes: Any,
    ) -> None:
        """Do a stage, or load it if it is done. `changes` are to its `Schedule`.

        `labelled` reads the objective's labelled window, if `body` does not.
        """
        config, stored = self.config, has_vectors(data.dataset)
        moving = np.ones(len(data.actions.known), bool)
        moving[[] if data.paused is None else data.paused] = False
        view = data.dataset.with_column(ACTION, data.actions)
        view = view.with_column(CLONED, Column(ColumnType(True), moving, moving))
        feed = self._feed(source_for(body, view, objective.window.lead))
        sampling = Sampling(self.noise, keep_uint8=True, shift=config.shift)

        def batches(spans: Spans) -> Batches:
            own = Batches(feed, spans, objective.window, sampling)
            if window := objective.labelled_window:
                other = feed.of(source_for(labelled or body, view, window.lead))
                own.labelled = Batches(other, spans, window, sampling)
            return own

        updates = self.budget.updates(name) if self.folder else self.budget.trial_updates
        usual = Schedule(
            updates or ranks.agreed(math.ceil(self.budget.time_for(name))),
            config.batch_size,
            config.learning_rate,
            decay=True,
            validate_every=1000,
            patience=0,
            seed=derive_seed(config.seed, name),
            timed=not updates,
            weight_decay=WEIGHT_DECAY,
            keep_best=False,  # so that the held-out error is of weights that it did not choose
            divided=not stored,  # such updates are too small to be worth sharing out
        )
        parts = batches(data.spans), batches(data.held_out if self.folder else data.spans)
        schedule = replace(usual, **changes)
        parts[0].check_size(schedule.batch_size)
        trainer = Trainer(body, objective, parts, schedule, self.folder, stage=name)
        earlier = trainer.state.steps, trainer.state.seconds
        state = trainer.run(f"Training ({name})")
        if self.folder:
            self.budget.spend(name, state.steps, *earlier)

    def _feed(self, source: Observations) -> Feed:
        """Stages that read the same frames share them, so that they go to a GPU only once."""
        if has_vectors(source.dataset):
            return Feed(source, self.device)
        frames = len(source.dataset.frames), repr(replace(source.spec, history=1))
        if frames not in self._feeds:
            self._feeds.clear()
            self._feeds[frames] = Feed(source, self.device)
        return self._feeds[frames].of(source)

    @torch.no_grad()
    def predict(
        self,
        data: Demonstrations,
        body: Sliding,
        model: Callable[[Mapping[str, Tensor]], Tensor],
        frames: Rows,
        lead: int = 0,
    ) -> NDArray[Any]:
        """Apply `model` to what `body` reads of `frames`, with histories that end `lead` later."""
        source = source_for(body, data.dataset, lead)
        batches = noisy_batches(source, frames, self.noise, 0, "Predicting")
        return np.concatenate(
            [model(as_tensors(source.spec, read, self.device)).cpu().numpy() for read in batches]
        )
