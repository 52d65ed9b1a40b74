"""An agent beside a dataset: the steps that it is scored on, and what it plans there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.agents.policy import Policy
from vidrep.agents.refined_policy import taught_part
from vidrep.core.devices import CPU
from vidrep.core.errors import require, some_names
from vidrep.data.columns import ACTION, INPUT, Column
from vidrep.data.components import differences, made_up_names, with_targets_in
from vidrep.data.dataset import Dataset
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.data.reading import Observations
from vidrep.evidence.readout import motion
from vidrep.nn.coding import ActionCoding, Coordinates
from vidrep.nn.encoder import as_tensors
from vidrep.nn.training_data import BATCH_VALUES

Rows = NDArray[np.int64]
Values = NDArray[np.float64]
THUMBNAIL = 12  # pixels a side, that stand in for the vectors of a policy without an encoder


class Trial:
    """Actions are [..., components] throughout, with the components in the agent's order."""

    def __init__(self, policy: Policy, dataset: Dataset, known: NDArray[np.bool_]) -> None:
        """`known` marks the true actions that may be looked at."""
        self.policy, self.dataset, self.discrete = policy, dataset, policy.actions.discrete
        Observations(dataset, policy.observation)  # refuses a dataset that lacks what it reads
        self.device = next(policy.parameters(), torch.zeros(0)).device
        order = _order(
            dataset, ACTION, policy.actions.components, int(np.prod(policy.actions.shape))
        )
        own = with_targets_in(dataset.components, ())[ACTION]
        self.taught = taught_part(policy)
        spec = self.taught.spec.components if self.taught else {}
        self.components = spec.get(ACTION) or tuple(own[place] for place in order)
        self.names = [own[place].name for place in order]
        for name, size in policy.observation.inputs.items():
            column, names = INPUT + name, [each.name for each in spec.get(INPUT + name, ())]
            stored = dataset.column(column)
            values = stored.values[:, _order(dataset, column, names, size)]
            self.dataset = self.dataset.with_column(column, replace(stored, values=values))
        self.source = Observations(self.dataset, policy.observation)
        self.known, self.class_names = known, list(policy.actions.names or ())
        self.actions = self._as_the_agent_numbers(dataset.column(ACTION), order)
        self._inputs = {
            name: Coordinates(spec.get(INPUT + name) or dataset.components[INPUT + name])
            for name in policy.observation.inputs
        }

    def _as_the_agent_numbers(self, column: Column, order: list[int]) -> Values:
        """Another dataset may have other names among its classes, and so number them otherwise."""
        values, names = column.values.reshape(len(column.known), -1)[:, order], column.type.names
        require(
            (names is None) == (not self.class_names) and column.type.discrete >= self.discrete,
            f"The actions of {self.dataset.path} are {column.type.describe()}, and the agent's are "
            "of another kind. Import the data as the training data was.",
        )
        if names:
            self.class_names += [name for name in names if name not in self.class_names]
            values = np.array([self.class_names.index(name) for name in names])[values]
        return np.asarray(values, np.float64)

    def shifted(self, rows: Rows, steps: int | Rows) -> Rows:
        """Return the frames so many steps on, or else their episode's first or last."""
        starts, episodes = self.dataset.starts, self.dataset.episode_of(rows)
        return np.asarray(np.clip(rows + steps, starts[episodes], starts[episodes + 1] - 1))

    def taken(self, rows: Rows, steps: int = 0) -> Values:
        """Return the actions so many steps on, with NaN where there is none."""
        later = self.shifted(rows, steps)
        real = (later == rows + steps) & self.known[later]
        return np.where(real[:, None], self.actions[later], np.nan)

    def errors(self, predicted: Values, true: Values) -> Values:
        """Return absolute errors, or for classes 1 where they are wrong. NaN stays NaN."""
        gaps = np.abs(differences(predicted, true, self.components))
        return np.where(np.isnan(gaps), np.nan, gaps > 0) if self.discrete else gaps

    @torch.no_grad()
    def plan(self, observation: Arrays) -> Values:
        """Return [N, chunk, components]."""
        chunks = self.policy(self._tensors(observation)).cpu().double().numpy()
        return np.asarray(chunks.reshape(*chunks.shape[:2], -1))

    @torch.no_grad()
    def chances(self, observation: Arrays) -> Values:
        """Return the chances of an imitating policy's classes, and of any other its plan."""
        if not isinstance(policy := self.policy, ClonedPolicy):
            return self.plan(observation)
        logits = policy.head(policy.neck(policy.body(self._tensors(observation))))
        return np.asarray(logits.softmax(dim=-1).cpu().double().numpy())

    def _tensors(self, observation: Arrays) -> dict[str, Tensor]:
        spec = self.source.spec
        given = {n: x if spec.history > 1 else x[:, None] for n, x in observation.items()}
        return as_tensors(spec, given, self.device)

    def plans(self, rows: Rows, seen_from: Mapping[str, Rows] = {}) -> Values:
        """Some cameras may show other frames than `rows`."""
        found = []
        for part in self._batches(len(rows), self.source):
            read = self.source[rows[part]]
            for name, others in seen_from.items():
                read[name] = self.source.whole(name)[self.source.steps(others[part])]
            found.append(self.plan(read))
        return np.concatenate(found)

    @torch.no_grad()
    def vectors(self, rows: Rows) -> Tensor:
        """Return what the policy sees in each frame by itself, without its inputs or a history."""
        encoder = self.taught.body.encoder if self.taught else None
        spec = self.source.spec if encoder is None else encoder.observation
        source, found = Observations(self.dataset, replace(spec, history=1)), []
        for part in self._batches(len(rows), Observations(self.dataset, spec)):
            read = as_tensors(spec, source[rows[part]], self.device)
            if encoder is None:
                pictures = (read[name].permute(0, 3, 1, 2).float() for name in spec.cameras)
                small = (torch.nn.functional.adaptive_avg_pool2d(x, THUMBNAIL) for x in pictures)
                found.append(torch.cat([each.flatten(1) for each in small], dim=1))
                continue
            read |= {name: torch.zeros_like(read[name]) for name in spec.inputs}
            still = {n: x[:, None].expand(-1, spec.history, *x.shape[1:]) for n, x in read.items()}
            found.append(encoder(still if spec.history > 1 else read).float())
        return torch.cat(found).cpu()

    def readings(self, rows: Rows, steps: Sequence[int]) -> Tensor:
        """Return the inputs at these steps from each row, as `motion` gives them: [N, features]."""
        parts = [torch.zeros(len(rows), 0)]
        for name, coordinates in self._inputs.items():
            values = self.dataset.column(INPUT + name).values
            window = np.stack([values[self.shifted(rows, each)] for each in steps], axis=1)
            coded = coordinates(torch.from_numpy(window))
            coded = coded - coded[:1, :1]  # so that a reading that never changes is exactly 0
            parts.append(motion(coded / (coded.std(dim=(0, 1), correction=0) + 1e-9)).float())
        return torch.cat(parts, dim=1)

    def coded(self, actions: Values, rows: Rows) -> Tensor:
        """Return what a regression can predict of the actions that follow the frames `rows`."""
        values = torch.from_numpy(np.nan_to_num(actions))
        if not self.discrete:
            coded: Tensor = self._coding(values[:, None], self._origins(rows))[:, 0].float()
            return coded
        places = (
            (torch.searchsorted(own, part.contiguous()).clamp(max=len(own) - 1), len(own))
            for own, part in zip(self._classes, values.T, strict=True)
        )
        return torch.cat([one_hot(*each) for each in places], dim=1).float()

    def restored(self, coded: Tensor, rows: Rows) -> Values:
        if not self.discrete:
            return self._coding.restore(coded[:, None].double(), self._origins(rows))[:, 0].numpy()
        parts = zip(self._classes, coded.split(list(map(len, self._classes)), dim=1), strict=True)
        return torch.stack([own[part.argmax(dim=1)] for own, part in parts], dim=1).numpy()

    def usual_action(self, rows: Rows) -> Values:
        """Return the mean of the actions, or each component's commonest class: [1, components]."""
        if self.discrete:
            return self.restored(self.coded(self.actions[rows], rows).mean(dim=0)[None], rows[:1])
        coordinates = Coordinates(self.components)
        centre = coordinates(torch.from_numpy(self.actions[rows])).mean(dim=0, keepdim=True)
        return coordinates.restore(centre).numpy()

    @cached_property
    def _classes(self) -> list[Tensor]:
        return [torch.from_numpy(np.unique(each)) for each in self.actions[self.known].T]

    @cached_property
    def _coding(self) -> ActionCoding:
        return ActionCoding(self.components, ((-np.inf, np.inf),) * len(self.components))

    def _origins(self, rows: Rows) -> dict[str, Tensor]:
        spec = ObservationSpec({}, self.policy.observation.inputs)
        read: Any = {name: self.dataset.column(INPUT + name).values[rows] for name in spec.inputs}
        return as_tensors(spec, read, CPU)

    def _batches(self, count: int, source: Observations) -> list[slice]:
        size = max(1, BATCH_VALUES // source.values)
        return [slice(start, start + size) for start in range(0, count, size)]


def mean_of(values: Values) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _order(dataset: Dataset, column: str, names: Sequence[str], size: int) -> list[int]:
    """Return where the dataset has each of the agent's components. Unnamed ones go by position."""
    own = [each.name for each in dataset.components[column]]
    unnamed = made_up_names(column, size) in (own, list(names)) or not names
    require(
        len(own) == size if unnamed else set(names) <= set(own),
        f"The agent has ({some_names(names or made_up_names(column, size))}), and {dataset.path} "
        f"has ({some_names(own)}). Import the data as the training data was.",
    )
    return list(range(size)) if unnamed else [own.index(name) for name in names]
