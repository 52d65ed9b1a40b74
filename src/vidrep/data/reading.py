"""Read a dataset's observations as an encoder or an agent describes them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import check_names, require
from vidrep.data.columns import INPUT
from vidrep.data.dataset import Dataset
from vidrep.data.frames import Frames
from vidrep.data.observations import ANY_FRAME, Arrays, ObservationSpec


def choose(
    dataset: Dataset, cameras: Sequence[str], inputs: Sequence[str], history: int
) -> ObservationSpec:
    check_names("camera", dataset.cameras, *cameras)
    check_names("input", dataset.inputs, *inputs)
    return ObservationSpec(
        {name: dataset.cameras[name] for name in cameras},
        {name: dataset.inputs[name] for name in inputs},
        history,
    )


class Observations:
    """Indexed by frame numbers [...], gives each name's array [..., history, ...].

    The axis of history is left out where it is 1.
    """

    def __init__(self, dataset: Dataset, spec: ObservationSpec = ANY_FRAME, lead: int = 0) -> None:
        """History ends `lead` steps after a frame."""
        spec = spec.sized(dataset.frame_shape)
        found = spec.matched(list(dataset.cameras), dataset.inputs, dataset.path)
        self.dataset, self.spec, self.lead = dataset, spec, lead
        self.sources = dict(zip(spec.names, found, strict=True))
        for name, size in spec.inputs.items():
            require(
                dataset.inputs[name] == size,
                f"The input {name!r} has {dataset.inputs[name]} numbers in {dataset.path}, and "
                f"{size} are needed. Import the data as the training data was.",
            )

    @property
    def frames(self) -> Frames:
        """Those of the first camera that is read."""
        return self.camera(self.spec.camera)

    def camera(self, name: str) -> Frames:
        return self.dataset.camera(self.sources[name])

    @property
    def values(self) -> int:
        """The pixel values in one observation, or its inputs' if it has no camera."""
        cameras = (self.dataset.cameras[self.sources[name]] for name in self.spec.cameras)
        pixels = sum(math.prod(each.shape) for each in cameras)
        return self.spec.history * (pixels or sum(self.spec.inputs.values()))

    def steps(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the frames of each history, which never leaves its episode."""
        if self.spec.history == 1 and not self.lead:
            return frames
        starts = self.dataset.starts
        episodes = np.searchsorted(starts, frames, side="right")[..., None]
        steps = frames[..., None] + np.arange(1 - self.spec.history, 1) + self.lead
        steps = np.clip(steps, starts[episodes - 1], starts[episodes] - 1)
        return np.asarray(steps if self.spec.history > 1 else steps[..., 0])

    def whole(self, name: str) -> NDArray[np.float64] | Frames:
        """Return one camera or input for all frames."""
        if name in self.spec.cameras:
            return self.camera(name)
        return self.dataset.column(INPUT + name).values

    def __getitem__(self, frames: NDArray[np.int64]) -> Arrays:
        steps = self.steps(frames)
        read: Arrays
        if self.spec.history > 1 and np.ptp(steps) < steps.size // 2:  # consecutive, so overlapping
            first, stop = steps.min(), steps.max() + 1
            read = {name: self.whole(name)[first:stop][steps - first] for name in self.sources}
        else:
            read = {name: self.whole(name)[steps] for name in self.sources}
        return read | {name: read[name].astype(np.float32) for name in self.spec.inputs}
