"""An inverse model that is linear in the inputs, such as joint readings, around a step.

Under position control the next readings give the command away almost exactly, and a few labelled
episodes are enough to find how.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from vidrep.core.devices import CPU
from vidrep.data.columns import ACTION, INPUT
from vidrep.data.components import with_targets_in
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.nn.coding import ActionCoding, Coordinates
from vidrep.nn.encoder import as_tensors

BEFORE, AFTER = 3, 2
MOST_FITTED = 50_000
PENALTIES = 10.0 ** np.arange(-6, 5)


class ReadingsModel:
    def __init__(self, data: Demonstrations, inputs: dict[str, int]) -> None:
        spec, components = ObservationSpec({}, inputs, BEFORE + 1 + AFTER), data.dataset.components
        self._source, self._shape = Observations(data.dataset, spec, AFTER), data.actions.type.shape
        self._coordinates = {name: Coordinates(components[INPUT + name]) for name in inputs}
        unbounded = ((-np.inf, np.inf),) * len(components[ACTION])
        self._coding = ActionCoding(with_targets_in(components, inputs)[ACTION], unbounded)
        fitted = data.learnt[:: -(-len(data.learnt) // MOST_FITTED)]
        read = as_tensors(spec, self._source[fitted], CPU)
        wanted = self._coding(torch.from_numpy(data.actions.values[fitted, None]), read)
        self._map = make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
        self._map.fit(self._features(read), wanted[:, 0].numpy())

    def __call__(self, frames: Rows) -> NDArray[Any]:
        guesses = []
        for part in np.array_split(frames, -(-len(frames) // MOST_FITTED)):
            read = as_tensors(self._source.spec, self._source[part], CPU)
            coded = self._map.predict(self._features(read)).reshape(len(part), 1, -1)
            guesses.append(self._coding.restore(torch.from_numpy(coded), read).numpy())
        return np.concatenate(guesses).astype(np.float32).reshape(-1, *self._shape)

    def _features(self, read: Mapping[str, Tensor]) -> NDArray[np.float64]:
        parts = [self._coordinates[name](each).flatten(1) for name, each in read.items()]
        return torch.cat(parts, dim=1).double().numpy()
