"""Behaviour cloning (Pomerleau, 1988). An inverse model is the same, with a look ahead."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy, ClonedSpec
from vidrep.core import ranks
from vidrep.core.devices import CPU, seeded
from vidrep.core.settings import derive_seed
from vidrep.data.columns import ACTION, to_column
from vidrep.data.components import with_targets_in
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.windows import Window, chunk_rows
from vidrep.imitation.action_error import action_error
from vidrep.imitation.demonstrations import Demonstrations, Guesser, Rows
from vidrep.imitation.stages import CLONED, Stages
from vidrep.imitation.vectors import has_vectors, source_for
from vidrep.nn.action_head import ActionLevels
from vidrep.nn.coding import ActionCoding
from vidrep.nn.encoder import Encoder, as_tensors
from vidrep.nn.sliding import VECTORS
from vidrep.nn.training_data import TrainingData
from vidrep.objectives.base import Batch, Objective
from vidrep.runs.results import ActionError

FITTED, MOST_SCORED = 4096, 10_000  # steps
# Guesses err with the noise in the vectors that they were read from, which a policy must not fit.
GUESSED_JITTER = 0.4


class Cloned(NamedTuple):
    """What a method ends with."""

    policy: ClonedPolicy
    data: Demonstrations
    """As the policy reads them."""
    inverse: ActionError | None = None


class PredictActions(Objective):
    """The loss of a policy whose observation ends `lead` steps after the action's frame."""

    def __init__(self, policy: ClonedPolicy, lead: int = 0, *needed: str) -> None:
        nn.Module.__init__(self)
        self.head, self._loss = policy.head, policy.loss
        self.window = Window(columns=(ACTION, *needed), chunk=policy.chunk, lead=lead)

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": self._loss(batch.named(0), batch.columns[ACTION])}


def new_policy(
    stages: Stages, data: Demonstrations, encoder: Encoder, lead: int = 0, **changes: Any
) -> ClonedPolicy:
    """Make a policy, fitted to the data's scales but untrained. `changes` are to its spec."""
    config, dataset, actions = stages.config, data.dataset, data.actions
    known = np.isin(np.arange(len(actions.known)), data.learnt)
    usual = ClonedSpec(
        stages.observation,
        encoder.spec,
        ActionLevels.of(replace(actions, known=known)),
        config.chunk,
        config.execute,
        dataset.action_repeat,
        motion=has_vectors(dataset),
        head=config.head or "levels",
        rate=dataset.rate,
        components=with_targets_in(dataset.components, stages.observation.inputs),
    )
    spec, rows = replace(usual, **changes), _telling_rows(data)
    reads = spec.observation
    names = {VECTORS: encoder.features} if spec.motion else {}
    source = Observations(dataset, ObservationSpec({}, names | reads.inputs, reads.history), lead)
    read = as_tensors(source.spec, source[rows], CPU)
    wanted = torch.from_numpy(actions.values[chunk_rows(data.spans, known, rows, spec.chunk)])
    if not actions.type.discrete:
        wanted = ActionCoding(spec.components[ACTION], spec.actions.levels)(wanted.float(), read)
        spec = replace(spec, coded=ActionLevels.of(to_column(ACTION, wanted.flatten(0, 1).numpy())))
    with seeded(derive_seed(config.seed, "weights", "head", lead)), torch.no_grad():
        policy = ClonedPolicy(spec, encoder).eval()
        policy.body.adapt_to_data(TrainingData(source_for(policy.body, dataset), data.spans))
        policy.head.fit(wanted)
        if spec.motion:
            policy.body.fit_scales(read)
    return policy.to(stages.device)


def _telling_rows(data: Demonstrations) -> Rows:
    """Return some of the steps that are learnt from, with each component's extremes among them."""
    values = data.actions.values[data.learnt].reshape(len(data.learnt), -1)
    some = np.arange(0, len(values), -(-len(values) // FITTED))
    return data.learnt[np.union1d(some, [values.argmin(axis=0), values.argmax(axis=0)])]


def cloned(
    stages: Stages, name: str, data: Demonstrations, encoder: Encoder, width: int | None = None
) -> ClonedPolicy:
    # Points mostly move together, and the little by which they differ says how things touch.
    whitened = width == 2 * encoder.network.point_count
    policy = new_policy(stages, data, encoder, width=width, whitened=whitened)
    if policy.spec.head == "regression" and len(data.learnt) > 2 * len(data.true):
        policy.body.set_jitter(GUESSED_JITTER)
    stages.train(name, data, policy.body, PredictActions(policy, 0, CLONED))
    return policy.eval()


def planned(
    stages: Stages, data: Demonstrations, policy: ClonedPolicy, place: int = 0, lead: int = 0
) -> Guesser:
    """Return what gives the action that `policy` planned for frames, `place` steps before them."""

    def predict(frames: Rows) -> NDArray[Any]:
        back = np.minimum(place, frames - data.dataset.starts[data.dataset.episode_of(frames)])
        chunks = stages.predict(data, policy.body, policy, frames - back, lead)
        return np.asarray(chunks[np.arange(len(frames)), back])

    return predict


def held_out_error(data: Demonstrations, predict: Guesser) -> ActionError:
    frames, values = data.scored[:: -(-len(data.scored) // MOST_SCORED)], data.actions.values
    components = data.dataset.components[ACTION]
    found = action_error(predict(frames), values[frames], values[data.true], components)
    return ranks.agreed(found)
