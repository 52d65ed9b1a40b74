"""How a stage sees: through a network that it trains, or a frozen encoder's stored vectors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import INPUT, Column, ColumnType
from vidrep.data.dataset import Dataset
from vidrep.data.splits import episode_spans, frames_of
from vidrep.nn.encoder import Encoder
from vidrep.nn.features import encode_frames
from vidrep.nn.foreground import Dimming
from vidrep.nn.sliding import VECTORS
from vidrep.noise.spec import Noise


class StoredVectors:
    """A frozen encoder's vectors. Each episode is encoded once, when it is first needed."""

    def __init__(self, encoder: Encoder, dataset: Dataset, noise: Noise) -> None:
        self._encoder, self._dataset, self._noise = encoder, dataset, noise
        self._values = np.zeros((len(dataset.frames), encoder.features), np.float32)
        self._encoded = np.zeros(len(dataset.frames), bool)

    def added_to(self, dataset: Dataset, needed: NDArray[np.int64], width: int) -> Dataset:
        """Return a view with the first `width` components, for the episodes of frames `needed`."""
        lacking = needed[~self._encoded[needed]]
        if len(lacking):
            episodes = np.unique(dataset.episode_of(lacking))
            frames = frames_of(episode_spans(dataset)[episodes])
            self._values[frames] = encode_frames(
                self._encoder, self._dataset, frames, self._noise, int(frames[0])
            )
            self._encoded[frames] = True
        column = Column(ColumnType(False, (width,)), self._values[:, :width], self._encoded)
        return dataset.with_column(INPUT + VECTORS, column)


@dataclass(frozen=True)
class Sight:
    dimming: Dimming = "plain"
    encoder: Encoder | None = None
    """Without one, each stage trains a new network."""
    stored: StoredVectors | None = None
    jitter: float = 0
    """The noise on stored vectors in training. See `Motion`."""
    tag: str = ""
    """What sets its stages' files apart from those of other sights."""
