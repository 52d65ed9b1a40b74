"""An inverse model that is linear in how the picture shifts, for a camera that the agent moves.

A network that encodes each frame apart must learn every view before it can compare two, and with
few labels it memorises them. Block matching compares any two, and needs no training.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, pad

from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.imitation.stages import Stages
from vidrep.nn.training_data import noisy_batches

LONGEST_SIDE, REACH, BLOCKS = 96, 10, 4  # pixels; pixels each way; blocks a side
MISMATCH = 0.1  # of the usual brightness; no pixel counts for more, so distractors cannot outvote
MOST_FITTED, AT_ONCE = 4000, 32
PENALTIES = 10.0 ** np.arange(0, 6)


def shift_costs(pairs: Tensor) -> Tensor:
    """Return how ill each block matches the next frame, shifted across or down: [N, 2, H, W, C]
    to [N, D]."""
    grey = pairs.float().mean(dim=4)
    factor = min(-(-max(grey.shape[2:]) // LONGEST_SIDE), *grey.shape[2:])
    grey = avg_pool2d(grey, factor) if factor > 1 else grey
    before, after = (grey / (grey.mean(dim=(2, 3), keepdim=True) + 1e-6)).unbind(1)
    (height, width), after = before.shape[1:], pad(after, (REACH,) * 4, mode="replicate")
    places = range(2 * REACH + 1)
    costs, errors = [], torch.empty(before.shape)
    for top, left in [*((REACH, x) for x in places), *((y, REACH) for y in places)]:
        torch.sub(before, after[:, top : top + height, left : left + width], out=errors)
        costs.append(adaptive_avg_pool2d(errors.abs_().clamp_(max=MISMATCH), BLOCKS))
    stacked = torch.stack(costs, dim=1)
    return (stacked - stacked.mean(dim=1, keepdim=True)).flatten(1)


class ShiftsModel:
    def __init__(self, stages: Stages, data: Demonstrations) -> None:
        spec = ObservationSpec(stages.observation.cameras, {}, 2)
        self._source, self._noise = Observations(data.dataset, spec, 1), stages.noise
        self._shape, step = data.actions.type.shape, -(-len(data.learnt) // MOST_FITTED)
        known = data.actions.values[data.learnt].reshape(len(data.learnt), -1)
        self._range = known.min(axis=0), known.max(axis=0)
        costs = self._costs(data.learnt[::step])
        discrete = data.actions.type.discrete
        self._coding = OneHotEncoder(sparse_output=False) if discrete else StandardScaler()
        # A block that was blank in these steps must not be magnified until something enters it.
        self._scale = np.maximum(costs.std(axis=0), np.sqrt(costs.var(axis=0).mean()) + 1e-9)
        self._map = RidgeCV(PENALTIES) if len(costs) > 1 else Ridge()
        self._map.fit(costs / self._scale, self._coding.fit_transform(known[::step]))

    def __call__(self, frames: Rows) -> NDArray[Any]:
        guesses = []
        for part in np.array_split(frames, -(-len(frames) // MOST_FITTED)):
            coded = self._map.predict(self._costs(part) / self._scale).reshape(len(part), -1)
            guesses.append(self._coding.inverse_transform(coded).clip(*self._range))
        return np.concatenate(guesses).reshape(-1, *self._shape)

    def _costs(self, frames: Rows) -> NDArray[np.float64]:
        costs = []
        for read in noisy_batches(self._source, frames, self._noise, 0, "Matching blocks"):
            cameras = (torch.from_numpy(each).split(AT_ONCE) for each in read.values())
            for pairs in zip(*cameras, strict=True):
                costs.append(torch.cat([shift_costs(each) for each in pairs], dim=1))
        return torch.cat(costs).double().numpy()
