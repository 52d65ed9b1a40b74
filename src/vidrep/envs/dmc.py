"""The DeepMind Control Suite (Tassa et al., 2018), from pixels. An episode is 1,000 steps."""

import ctypes.util
import os
import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, check_names, import_extra, require
from vidrep.core.host import logging_quietly
from vidrep.core.progress import say
from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step
from vidrep.noise.clips import find_clips, split_clips
from vidrep.noise.spec import Noise

SIZE = (64, 64)
HORIZON = 1000
CAMERAS = {"quadruped": 2}  # as in the literature; every other domain uses its first
# Here the floor fills most of the view, so a video takes its place. Elsewhere it takes the sky's.
FLOORED = (
    "dog",
    "fish",
    "humanoid",
    "humanoid_CMU",
    "manipulator",
    "pendulum",
    "point_mass",
    "quadruped",
    "reacher",
    "stacker",
    "swimmer",
)
CANNOT_RENDER = (
    "dm_control cannot render ({}). On Debian or Ubuntu: apt install libegl1 libgl1 "
    "libgl1-mesa-dri libopengl0"
)


def load_suite(name: str) -> tuple[Any, str, str]:
    """Return dm_control's suite, and the domain and task that `name` means."""
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl" if ctypes.util.find_library("EGL") else "osmesa")
        os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads cost more than small frames
    import_extra("dm_control", "dmc", f"dmc:{name}")
    try:
        with logging_quietly("absl"):
            from dm_control import suite
    except (ImportError, AttributeError, RuntimeError) as error:  # as PyOpenGL fails
        raise VidrepError(CANNOT_RENDER.format(error)) from error
    known = {f"{domain}-{task}": (domain, task) for domain, task in suite.ALL_TASKS}
    check_names("dmc task", known, name)
    return suite, *known[name]


class Dmc(BatchEnv):
    """Labels are the components of the suite's own observation, such as `position_3`."""

    def __init__(
        self, name: str, count: int, noise: Noise, size: tuple[int, int] | None, repeat: int = 1
    ) -> None:
        suite, domain, task = load_suite(name)
        from vidrep.envs.dmc_scene import Scene

        require(
            not noise.video or task != "escape",
            f"The terrain of dmc:{name} fills the view, so a video cannot show. Use other noise.",
        )
        size = size or SIZE
        self.count, self.frame_shape, self._video = count, (size[1], size[0], 3), noise.video
        self._repeat = repeat
        self.testing(False)
        with logging_quietly("absl"):
            self._envs = [suite.load(domain, task, {"random": 0}) for _ in range(count)]
        self.rate = 1 / (repeat * self._envs[0].control_timestep())
        camera = CAMERAS.get(domain, 0)
        self._scenes = [Scene(env.physics, size, noise, camera) for env in self._envs]
        for scene in self._scenes if noise.video and domain in FLOORED else ():
            scene.hide_floor()
        spec = self._envs[0].action_spec()
        low, high = (np.full(spec.shape, x, np.float32) for x in (spec.minimum, spec.maximum))
        self.action_space = gymnasium.spaces.Box(low, high)
        self._sizes = {
            k: int(np.prod(x.shape)) for k, x in self._envs[0].observation_spec().items()
        }
        self.labels = {
            f"{key}_{place}": Label("state", (key,))
            for key, length in self._sizes.items()
            for place in range(length)
        } | ({"clip": Label("distractor", ("video",))} if noise.video else {})
        self._seen: list[Mapping[str, NDArray[Any]]] = [{} for _ in range(count)]
        self._steps = np.zeros(count, np.int64)
        self.seed(0)
        try:
            self._envs[0].physics.contexts  # noqa: B018
        except (ImportError, RuntimeError) as error:
            raise VidrepError(CANNOT_RENDER.format(error)) from error

    def testing(self, on: bool) -> None:
        self._clips = split_clips(self._video, on) if self._video else []
        if on and self._video and len(find_clips(self._video)) == 1:
            say(f"{self._video.path} has one clip, so none is held out for scoring.")

    def reset(self, rows: Rows) -> None:
        for row in rows:
            env, seed = self._envs[row], int(self._rng.integers(2**31))
            env.task.random.seed(seed)
            self._seen[row] = env.reset().observation
            self._scenes[row].reset(self._clips, np.random.default_rng(seed))
        self._steps[rows] = 0

    def step(self, actions: NDArray[Any]) -> Step:
        rewards, over = np.zeros(self.count), np.zeros(self.count, bool)
        for row, env in enumerate(self._envs):
            for _ in range(min(self._repeat, HORIZON - self._steps[row])):
                outcome = env.step(actions[row])
                self._seen[row], over[row] = outcome.observation, not outcome.discount
                rewards[row] += outcome.reward
                self._steps[row] += 1
                if over[row]:
                    break
            self._scenes[row].step()
        return Step(rewards, over, ~over & (self._steps >= HORIZON))

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        return np.stack([self._scenes[row].draw() for row in rows])

    def own_observation(self, row: int) -> object:
        return self._seen[row]

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return {k: np.array([self._seen[row][k].ravel() for row in rows]) for k in self._sizes}

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        labels = {
            f"{key}_{place}": column
            for key, values in self.readings(rows).items()
            for place, column in enumerate(values.T)
        }
        clips = [each.clip for row in rows if (each := self._scenes[row].backdrop)]
        return labels | ({"clip": np.array(clips)} if clips else {})

    def close(self) -> None:
        for env in self._envs:
            env.physics.free()
        self._envs = []
