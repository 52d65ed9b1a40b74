"""What the methods share: the data, a way to make an encoder, and a budget to train stages from."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy, ClonedSpec
from vidrep.core import ranks
from vidrep.core.devices import CPU, seeded
from vidrep.core.errors import require
from vidrep.core.progress import say
from vidrep.core.settings import derive_seed
from vidrep.data.columns import ACTION, Column
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations, choose
from vidrep.data.windows import Window
from vidrep.imitation.action_error import action_error
from vidrep.imitation.budget import Budget
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.sight import Sight, StoredVectors
from vidrep.nn.action_head import ActionLevels
from vidrep.nn.encoder import Encoder, EncoderSpec, as_tensors
from vidrep.nn.flow_head import FlowHead
from vidrep.nn.foreground import WEIGHTS, Dimming
from vidrep.nn.networks import anchored, network_files
from vidrep.nn.sliding import VECTORS, Sliding
from vidrep.nn.training_data import noisy_batches
from vidrep.nn.whitening import Whitening
from vidrep.noise.spec import Noise, sample_noise
from vidrep.objectives.base import Objective
from vidrep.runs.results import ActionError
from vidrep.training.batches import Batches, Sampling
from vidrep.training.feed import Feed
from vidrep.training.loop import Schedule, Trainer

WEIGHT_DECAY = 0.05
MOST_SCORED = 10_000
MOTION_FRAMES = 4096
FLOW_BATCHES = 16
PRETRAINED_JITTER = 0.1
Head = Callable[[Tensor], Tensor]


class Stage(NamedTuple):
    name: str
    share: float
    """Of the budget that is left."""
    enough: int | None = None
    """On stored vectors, end after this many updates or `passes` over the data, if that is more."""
    passes: int = 0


class Lesson:
    def __init__(
        self, dataset: Dataset, config: Any, pretrained: Encoder | None, device: torch.device
    ) -> None:
        self.config, self.device, self.pretrained = config, device, pretrained
        self.data = Demonstrations(dataset, config.labelled_episodes, config.seed)
        self.observation = _observation(dataset, config, pretrained)
        self.noise = sample_noise(config.noise, dataset.noise)
        known = np.zeros(len(dataset.frames), bool)
        known[self.data.learnt] = True
        self.levels = ActionLevels.of(replace(self.data.actions, known=known))
        require(
            not (config.head == "flow" and self.levels.discrete),
            f"--head flow is for continuous actions, and those of {dataset.path} are discrete. "
            "Leave it out, or import with --continuous action.",
        )
        self.folder, self.budget = Path(), Budget(config.steps, config.minutes)
        self.inverse: ActionError | None = None
        self._sampling = Sampling(self.noise, keep_uint8=True, shift=config.shift)
        self._feed = Feed(Observations(dataset, self.observation), device)
        self._dimmers: dict[tuple[str, Dimming], nn.Module] = {}
        self._all = Batches(self._feed, self.data.spans, Window(), self._sampling)
        self._all.check_size(2 * config.batch_size)

    def pretrained_sight(self) -> Sight:
        """See through the user's encoder. Frozen, and with no augmentation, it runs only once."""
        assert self.pretrained is not None
        if self.config.tune or self.config.shift or self.noise != Noise():
            return Sight(encoder=self.pretrained)
        encoder = copy.deepcopy(self.pretrained).to(self.device)
        stored = StoredVectors(encoder, self.data.dataset, self.noise)
        return Sight(encoder=encoder, stored=stored, jitter=PRETRAINED_JITTER)

    def dimmer(self, camera: str, dimming: Dimming) -> Any:
        """Return what weighs a camera's pixels. It is fitted when first needed."""
        if (camera, dimming) not in self._dimmers:
            data = self._all.data().of(camera)
            with seeded(self.config.seed):
                weights = self._dimmers[camera, dimming] = WEIGHTS[dimming](data.frames.shape[1:])
                weights.adapt_to_data(data)
        return self._dimmers[camera, dimming]

    def new_encoder(self, spec: EncoderSpec, dimming: Dimming, purpose: str) -> Encoder:
        spec = replace(spec, foreground=dimming != "plain", learnt_mask=dimming == "mask")
        with self.seeded(purpose):
            encoder = Encoder(spec)
        for name in spec.observation.cameras if spec.foreground else ():
            encoder.branches[name][0].foreground = copy.deepcopy(self.dimmer(name, dimming))
        encoder.adapt_to_data(self._all.data(self.config.seed))
        return encoder

    def body(self, sight: Sight, history: int, purpose: str, apart: bool = False) -> Sliding:
        """Return what gives a stage its features, from `history` steps.

        With `apart`, a new network leaves the inputs to the head.
        """
        observation, config = replace(self.observation, history=history), self.config
        if sight.encoder is None:
            network = anchored(config.architecture)
            read = replace(observation, inputs={}) if apart else observation
            spec = EncoderSpec(
                read, config.features, architecture=network, code=network_files(network)
            )
            encoder = self.new_encoder(spec, sight.dimming, purpose)
        elif config.tune:  # whitening is skipped in training, so it would not fit afterwards
            encoder = copy.deepcopy(sight.encoder).requires_grad_()
            encoder.frozen, encoder.whitening = False, Whitening(encoder.features)
        else:
            encoder = sight.encoder
        body = Sliding(encoder, encoder.features, observation, bool(sight.stored), sight.jitter)
        body.adapt_to_data(self._all.data())
        if sight.stored:
            frames = self.data.learnt[:: -(-len(self.data.learnt) // MOTION_FRAMES)]
            source = self._source(sight, body, self.data.dataset, frames)
            body.fit_motions(as_tensors(source.spec, source[frames], CPU))
        return body

    def policy(self, sight: Sight, latent: int | None = None) -> ClonedPolicy:
        config, flow = self.config, self.config.head == "flow"
        body = self.body(sight, self.observation.history, "policy", apart=flow)
        assert isinstance(body.encoder, Encoder)
        spec = ClonedSpec(
            self.observation,
            body.encoder.spec,
            self.levels,
            config.chunk,
            config.execute,
            self.data.dataset.action_repeat,
            latent,
            motion=bool(sight.stored),
            flow=flow,
        )
        with self.seeded("head"):
            policy = ClonedPolicy(spec, body.encoder)
        policy.body = body
        return policy

    def seeded(self, purpose: str) -> Any:
        return seeded(derive_seed(self.config.seed, "weights", purpose))

    def train(
        self, stage: Stage, sight: Sight, body: Sliding, objective: Objective, **columns: Column
    ) -> None:
        """Spend part of the budget on a stage, or load it if it is done."""
        config, view, name = self.config, self.data.dataset, stage.name + sight.tag
        for key, column in {ACTION: self.data.actions, **columns}.items():
            view = view.with_column(key, column)
        known = np.ones(len(view.frames), bool)
        for key in objective.window.columns:
            known &= view.column(key).known
        source = self._source(sight, body, view, np.flatnonzero(known), objective.window.lead)
        feed = Feed(source, self.device) if sight.stored else self._feed.of(source)
        parts = []
        for spans in (self.data.spans, self.data.held_out):
            parts.append(Batches(feed, spans, objective.window, self._sampling))
            if window := objective.labelled_window:
                parts[-1].labelled = Batches(feed, spans, window, self._sampling)
        if isinstance(head := getattr(objective, "head", None), FlowHead):
            self._fit_flow(head, body.to(self.device), parts[0])
        usual = Schedule(
            0,
            config.batch_size,
            config.learning_rate,
            decay=True,
            validate_every=1000,
            patience=0,
            seed=derive_seed(config.seed, stage.name),
            weight_decay=WEIGHT_DECAY,
            keep_best=False,  # so that the held-out error is of weights that it did not choose
        )
        stored, most = bool(sight.stored), None
        if stored and stage.enough:
            passes = stage.passes * len(parts[0].sampler) // config.batch_size
            most = max(stage.enough, passes)
        # Updates on stored vectors are too small to be worth sharing out.
        usual = replace(usual, divided=not stored)
        schedule = ranks.agreed(self.budget.schedule(usual, stage.share, stored, most))
        trainer = Trainer(body, objective, (parts[0], parts[1]), schedule, self.folder, stage=name)
        before = copy.copy(trainer.state)
        self.budget.spend(before, trainer.run(f"Training ({name})"), stored)

    @torch.no_grad()
    def predict(
        self, sight: Sight, body: Sliding, head: Head, frames: NDArray[np.int64], lead: int = 0
    ) -> NDArray[Any]:
        """Apply `head` to the features of `frames`, whose histories end `lead` steps later."""
        source = self._source(sight, body, self.data.dataset, frames, lead)
        return np.concatenate(
            [
                head(body(as_tensors(source.spec, read, self.device))).cpu().numpy()
                for read in noisy_batches(source, frames, self.noise, 0, "Predicting")
            ]
        )

    def judge(self, sight: Sight, body: Sliding, head: Head, lead: int = 0) -> ActionError:
        """Score a head that gives one action [N, ...] on the held-out episodes."""
        frames = self.data.scored[:: -(-len(self.data.scored) // MOST_SCORED)]
        values = self.data.actions.values
        predicted = self.predict(sight, body, head, frames, lead)
        return ranks.agreed(action_error(predicted, values[frames], values[self.data.learnt]))

    @torch.no_grad()
    def _fit_flow(self, head: FlowHead, body: Sliding, batches: Batches) -> None:
        drawn = (batches.draw(self.config.batch_size, seed) for seed in range(FLOW_BATCHES))
        pairs = [(body.eval()(batch.anchor), batch.columns[ACTION]) for batch in drawn]
        head.fit(*(torch.cat(each).cpu() for each in zip(*pairs, strict=True)))

    def _source(
        self, sight: Sight, body: Sliding, view: Dataset, needed: NDArray[np.int64], lead: int = 0
    ) -> Observations:
        if sight.stored is None:
            return Observations(view, body.observation, lead)
        view = sight.stored.added_to(view, needed, body.from_vectors.inputs[VECTORS])
        return Observations(view, body.from_vectors, lead)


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
