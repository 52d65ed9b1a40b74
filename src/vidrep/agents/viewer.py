"""Take from a simulator the observations that an encoder or an agent describes."""

import torch

from vidrep.data.observations import ANY_FRAME, CAMERA, Arrays, ObservationSpec
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.nn.training_data import noisy
from vidrep.noise.spec import Noise


class Viewer:
    """The environment must have been reset. `noise` is drawn afresh for each frame."""

    def __init__(self, env: BatchEnv, spec: ObservationSpec, noise: Noise, seed: int) -> None:
        self._env, self._spec, self._noise = env, spec, noise
        self._generator = torch.Generator().manual_seed(seed)
        offered = {} if spec.names == [CAMERA] else env.readings(env.rows[:1])
        cameras = [CAMERA, *(name for name, each in offered.items() if each.ndim == 4)]
        inputs = [name for name, each in offered.items() if each.ndim == 2]
        self._sources = spec.matched(cameras, inputs, "the environment")

    def __call__(self, rows: Rows) -> Arrays:
        read = {} if self._sources == [CAMERA] else self._env.readings(rows)
        if CAMERA in self._sources:
            read[CAMERA] = self._env.frames(rows)
        named = {
            name: read[each] for name, each in zip(self._spec.names, self._sources, strict=True)
        }
        return noisy(self._spec, named, self._noise, self._generator)


def drawing_size(spec: ObservationSpec) -> tuple[int, int] | None:
    """Return the width and height at which a simulator that has a choice should draw."""
    if spec == ANY_FRAME or not spec.cameras:
        return None
    height, width, _ = (*spec.geometry.sources, spec.geometry.shape)[0]
    return width, height
