"""What the methods share: the data, a way to make an encoder, and a budget to train stages from."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.agents.cloned_policy import ClonedPolicy, ClonedSpec
from vidrep.core.devices import seeded
from vidrep.core.errors import require
from vidrep.core.progress import progress, say
from vidrep.core.settings import derive_seed
from vidrep.data.columns import ACTION, Column
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations, choose
from vidrep.data.splits import some_frames_of
from vidrep.imitation.action_error import action_error
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.nn.action_head import ActionLevels
from vidrep.nn.backbones import anchored
from vidrep.nn.encoder import BATCH_VALUES, Encoder, EncoderSpec, as_tensors
from vidrep.nn.features import noisy
from vidrep.nn.foreground import SharedColours
from vidrep.nn.sliding import Sliding
from vidrep.nn.whitening import Whitening
from vidrep.noise.spec import sample_noise
from vidrep.objectives.base import Objective
from vidrep.runs.results import ActionError
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed
from vidrep.training.loop import Schedule, Trainer

WEIGHT_DECAY = 0.05
COLOUR_EPISODES, COLOUR_PIXELS = 200, 160_000  # the second for each episode
MOST_SCORED = 10_000
Predictor = Callable[[dict[str, Tensor]], Tensor]


class Lesson:
    def __init__(
        self, dataset: Dataset, config: Any, pretrained: Encoder | None, device: torch.device
    ) -> None:
        self.config, self.device, self._pretrained = config, device, pretrained
        self.data = Demonstrations(dataset, config.labelled_episodes, config.seed)
        self.observation = _observation(dataset, config, pretrained)
        self.noise = sample_noise(config.noise, dataset.noise)
        known = np.zeros(len(dataset.frames), bool)
        known[self.data.learnt] = True
        self.levels = ActionLevels.of(replace(self.data.actions, known=known))
        self.folder = Path()
        self.steps = self.resumed_from = 0
        self.inverse: ActionError | None = None
        self._sampling = Sampling(self.noise, keep_uint8=True, shift=config.shift)
        self._feed = Feed(Observations(dataset, self.observation), device)
        self._colours: dict[str, tuple[SharedColours, float]] = {}
        self._batches(self.data.spans, Objective.window, dataset, self.observation).check_size(
            2 * config.batch_size
        )

    @property
    def own_history(self) -> int:
        """The least history that the encoder can be given."""
        return self._pretrained.observation.history if self._pretrained else 1

    def dimmed_share(self) -> float:
        """The largest share of a camera's pixels in colours that episodes do not share."""
        return (
            0
            if self._pretrained
            else max(self._shared(name)[1] for name in self.observation.cameras)
        )

    def body(self, history: int, foreground: bool, purpose: str) -> Sliding:
        """Return a new encoder of `history` steps, or a copy of the pretrained one."""
        observation, config = replace(self.observation, history=history), self.config
        batches = self._batches(self.data.spans, Objective.window, self.data.dataset, observation)
        if self._pretrained is not None:
            encoder = copy.deepcopy(self._pretrained)
            if config.tune:  # whitening is skipped in training, so it would not fit afterwards
                encoder.frozen, encoder.whitening = False, Whitening(encoder.features)
                encoder.requires_grad_()
        else:
            spec = EncoderSpec(
                observation,
                config.features,
                None,
                anchored(config.architecture),
                foreground=foreground,
            )
            with self.seeded(purpose):
                encoder = Encoder(spec)
            for name in observation.cameras if foreground else ():
                encoder.standardisers[name].foreground = self._shared(name)[0]
            batches.fit(encoder.standardisers)
        body = Sliding(encoder, encoder.features, observation)
        batches.fit(body.standardisers)
        return body

    def policy(self, foreground: bool, latent: int | None = None) -> ClonedPolicy:
        config, body = self.config, self.body(self.observation.history, foreground, "policy")
        assert isinstance(body.encoder, Encoder)
        repeat = self.data.dataset.action_repeat
        spec = ClonedSpec(
            self.observation,
            body.encoder.spec,
            self.levels,
            config.chunk,
            config.execute,
            repeat,
            latent,
        )
        with self.seeded("head"):
            policy = ClonedPolicy(spec, body.encoder)
        policy.body = body
        return policy

    def seeded(self, purpose: str) -> Any:
        return seeded(derive_seed(self.config.seed, "weights", purpose))

    def train(
        self, stage: str, share: float, body: Sliding, objective: Objective, **columns: Column
    ) -> None:
        """Spend `share` of the budget on a stage, or load it if it is done."""
        config, view = self.config, self.data.dataset
        for name, column in {ACTION: self.data.actions, **columns}.items():
            view = view.with_column(name, column)
        parts = []
        for spans in (self.data.spans, self.data.held_out):
            parts.append(self._batches(spans, objective.window, view, body.observation))
            if window := objective.labelled_window:
                parts[-1].labelled = self._batches(spans, window, view, body.observation)
        length = max(
            1,
            math.ceil(60 * config.minutes * share)
            if config.minutes
            else round(config.steps * share),
        )
        schedule = Schedule(
            length,
            config.batch_size,
            config.learning_rate,
            decay=True,
            validate_every=1000,
            patience=0,
            seed=derive_seed(config.seed, stage),
            timed=bool(config.minutes),
            weight_decay=WEIGHT_DECAY,
            keep_best=False,  # so that the held-out error is of weights that it did not choose
        )
        trainer = Trainer(body, objective, (parts[0], parts[1]), schedule, self.folder, stage=stage)
        self.resumed_from += trainer.resumed_from
        self.steps += trainer.run(f"Training ({stage})").steps

    @torch.no_grad()
    def predict(
        self,
        predictor: Predictor,
        observation: ObservationSpec,
        lead: int,
        frames: NDArray[np.int64],
    ) -> NDArray[Any]:
        source, generator = (
            Observations(self.data.dataset, observation, lead),
            torch.Generator().manual_seed(0),
        )
        size, found = max(1, BATCH_VALUES // source.values), []
        with progress("Predicting", len(frames)) as advance:
            for start in range(0, len(frames), size):
                read = noisy(
                    observation, source[frames[start : start + size]], self.noise, generator
                )
                found.append(predictor(as_tensors(observation, read, self.device)).cpu().numpy())
                advance(len(found[-1]))
        return np.concatenate(found)

    def judge(
        self, predictor: Predictor, observation: ObservationSpec, lead: int = 0
    ) -> ActionError:
        """Score a predictor of one action [N, ...] on the held-out episodes."""
        frames, values = (
            self.data.scored[:: -(-len(self.data.scored) // MOST_SCORED)],
            self.data.actions.values,
        )
        return action_error(
            self.predict(predictor, observation, lead, frames),
            values[frames],
            values[self.data.learnt],
        )

    def _batches(
        self, spans: Any, window: Any, view: Dataset, observation: ObservationSpec
    ) -> Batches:
        feed = self._feed.of(Observations(view, observation, window.lead))
        return Batches(feed, spans, window, self._sampling)

    def _shared(self, camera: str) -> tuple[SharedColours, float]:
        if camera not in self._colours:
            frames, spans, rng = (
                self._feed.source.whole(camera),
                self.data.spans,
                np.random.default_rng(0),
            )
            count = math.ceil(COLOUR_PIXELS / math.prod(frames.shape[1:3]))
            chosen = (
                some_frames_of(span[None], count, rng)
                for span in rng.permutation(spans)[:COLOUR_EPISODES]
            )
            colours = SharedColours(frames.shape[3])
            self._colours[camera] = (
                colours,
                colours.fit(torch.from_numpy(frames[each]) for each in chosen),
            )
        return self._colours[camera]


def _observation(dataset: Dataset, config: Any, pretrained: Encoder | None) -> ObservationSpec:
    inputs = [
        name for name in config.vector or dataset.inputs if name != "none" or name in dataset.inputs
    ]
    chosen = choose(dataset, config.camera or list(dataset.cameras), inputs, config.history)
    if pretrained is None:
        return chosen
    own = pretrained.observation
    sources = Observations(dataset, own).sources
    pretrained.features_for(dataset.cameras[sources[own.camera]].shape)
    if unread := [name for name in chosen.cameras if name not in sources.values()]:
        require(
            not config.camera,
            f"The encoder does not read {unread[0]}. Pretrain with --camera {unread[0]}.",
        )
        say(f"The encoder does not read {', '.join(unread)}, so neither will the policy.")
    return ObservationSpec(
        own.cameras, own.inputs | chosen.inputs, max(own.history, chosen.history)
    )
