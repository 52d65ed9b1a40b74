"""Run a frozen encoder once, and keep its vectors as an input of the dataset."""

import numpy as np

from vidrep.data.columns import INPUT, Column, ColumnType
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.imitation.demonstrations import Rows
from vidrep.nn.encoder import Encoder
from vidrep.nn.features import encode_frames
from vidrep.nn.sliding import VECTORS, Sliding
from vidrep.noise.spec import Noise


def with_vectors(
    dataset: Dataset, encoder: Encoder, frames: Rows, noise: Noise, earlier: Dataset | None = None
) -> Dataset:
    """Return a view that has the vectors of `frames`. `earlier` is such a view of its beginning."""
    values = np.zeros((len(dataset.frames), encoder.features), np.float32)
    known = np.zeros(len(values), bool)
    if earlier is not None:
        stored, count = earlier.column(INPUT + VECTORS), len(earlier.frames)
        values[:count], known[:count] = stored.values, stored.known
    if len(frames := frames[~known[frames]]):
        values[frames], known[frames] = encode_frames(encoder, dataset, frames, noise, 0), True
    column = Column(ColumnType(False, (encoder.features,)), values, known)
    return dataset.with_column(INPUT + VECTORS, column)


def has_vectors(dataset: Dataset) -> bool:
    return VECTORS in dataset.inputs


def source_for(body: Sliding, dataset: Dataset, lead: int = 0) -> Observations:
    """Return what `body` reads: stored vectors if there are any, and else frames."""
    spec = body.from_vectors if has_vectors(dataset) else body.observation
    return Observations(dataset, spec, lead)
