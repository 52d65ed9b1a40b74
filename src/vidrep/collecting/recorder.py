"""Fill a shard with a simulator's episodes."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.collecting.behaviours import Behaviour
from vidrep.collecting.policies import find_policy, is_function
from vidrep.collecting.settings import CollectSettings
from vidrep.core.errors import check_names
from vidrep.core.settings import derive_seed
from vidrep.data import shards
from vidrep.data.geometry import Geometry, parse_size
from vidrep.data.observations import CAMERA
from vidrep.data.pictures import resized
from vidrep.envs.batch import Rows
from vidrep.envs.distracted import Distracted
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import parse_noise

LONGEST_EPISODE = 27_000  # where whole episodes are asked for


@dataclass(frozen=True)
class _Step:
    frames: list[NDArray[np.uint8]]
    inputs: list[NDArray[Any]]
    labels: list[Any]
    action: Any  # this and the reward led into the frames
    reward: float


def spread(share: float) -> Iterator[bool]:
    """Say yes to the first episode, and from then on to `share` of them, evenly."""
    return (math.ceil((n + 1) * share) > math.ceil(n * share) for n in itertools.count())


class Recorder(ExitStack):
    """Records shards, each from a seed of its own."""

    def __init__(self, env: str, config: CollectSettings) -> None:
        super().__init__()
        self.env, self.config = env, config
        size = parse_size(config.size) if config.size else None
        # An engine gains nothing from a batch, and with one episode at a time, long episodes are as
        # likely to be recorded as short ones.
        count = 64 if env == "gridworld" and not is_function(config.policy) else 1
        with ExitStack() as stack:
            made = make_batch_env(
                env, count, parse_noise(config.noise), size, config.action_repeat or 1
            )
            simulator = self.simulator = stack.enter_context(made)
            self.policy = find_policy(
                simulator.task if isinstance(simulator, Distracted) else simulator, config
            )
            shapes: dict[str, Any] = {CAMERA: simulator.frame_shape}
            if config.camera or config.input:
                simulator.reset(simulator.rows)
                offered = simulator.readings(simulator.rows[:1])
                for kind, names, axes in (("camera", config.camera, 4), ("input", config.input, 2)):
                    known = [name for name, each in offered.items() if each.ndim == axes]
                    check_names(kind, known, *names)
                shapes = {name: offered[name].shape[1:] for name in config.camera} or shapes
            self.cameras = {
                name: Geometry((size[1], size[0], shape[2]), sources=(shape,))
                if size
                else Geometry(shape)
                for name, shape in shapes.items()
            }
            self.push(stack.pop_all())

    def record(self, folder: Path, number: int, size: int, advance: Callable[[int], None]) -> None:
        """Record `size` frames, or as many episodes if the settings count those."""
        config, whole = self.config, bool(self.config.episodes)
        self.simulator.seed(derive_seed(config.seed, "collect", number))
        behaviour = self.policy.make(
            np.random.default_rng(derive_seed(config.seed, "behaviour", number))
        )
        with_actions = spread(1 if config.action_share is None else config.action_share)
        shapes = [geometry.shape for geometry in self.cameras.values()]
        with shards.write_shard(folder, number, *shapes) as shard:
            for steps, ending in self._episodes(behaviour, LONGEST_EPISODE if whole else size):
                kept = steps if whole else steps[: size - shard.frames]
                ending = ending if len(kept) == len(steps) else shards.TRUNCATED
                self._write(shard, kept, ending, next(with_actions))
                advance(1 if whole else len(kept))
                if (shard.episodes if whole else shard.frames) == size:
                    return

    def _write(
        self, shard: shards.ShardWriter, steps: list[_Step], ending: int, with_actions: bool
    ) -> None:
        for step in steps:
            shard.add_step(step.frames)
        labels = zip(*(step.labels for step in steps), strict=True)
        inputs = (
            np.array(each, np.float64)
            for each in zip(*(step.inputs for step in steps), strict=True)
        )
        acted = steps[1:] if with_actions else []
        shard.end_episode(
            actions=np.array([step.action for step in acted]) if acted else None,
            rewards=np.array([step.reward for step in acted], np.float64) if acted else None,
            labels=dict(zip(self.simulator.labels, labels, strict=True)),
            inputs=dict(zip(self.config.input, inputs, strict=True)),
            ending=ending,
        )

    def _look(self, rows: Rows) -> Iterator[tuple[int, list[Any], list[Any], list[Any]]]:
        """Yield each row with its frames, inputs and labels."""
        env, config = self.simulator, self.config
        read = env.readings(rows) if config.camera or config.input else {}
        read |= {} if config.camera else {CAMERA: env.frames(rows)}
        found = env.read_labels(rows)
        labels = [found[name].tolist() for name in env.labels]
        for index, row in enumerate(rows.tolist()):
            frames = [resized(read[n][index], *each.shape[:2]) for n, each in self.cameras.items()]
            yield row, frames, [read[n][index] for n in config.input], [x[index] for x in labels]

    def _episodes(self, behaviour: Behaviour, longest: int) -> Iterator[tuple[list[_Step], int]]:
        """Yield episodes as they end, for ever. One that reaches `longest` frames is cut off."""
        env = self.simulator
        running: list[list[_Step]] = [[] for _ in env.rows]
        ended = env.rows
        while True:
            if len(ended):
                env.reset(ended)
                behaviour.begin(ended)
                for row, frames, inputs, labels in self._look(ended):
                    running[row] = [_Step(frames, inputs, labels, None, 0.0)]
            actions = behaviour.act()
            step = env.step(actions)
            for row, frames, inputs, labels in self._look(env.rows):
                if env.shows_terminal_frame or not step.terminated[row]:
                    running[row].append(
                        _Step(frames, inputs, labels, actions[row], step.rewards[row])
                    )
            ended = np.flatnonzero(step.ended | [len(steps) >= longest for steps in running])
            for row in ended.tolist():
                yield running[row], shards.TERMINATED if step.terminated[row] else shards.TRUNCATED
