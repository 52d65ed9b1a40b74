"""Record a dataset from a simulator."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core import folders
from vidrep.core.errors import require, unknown_name
from vidrep.core.files import PathLike
from vidrep.core.limits import check_number, check_range, enough_memory
from vidrep.core.processes import process_pool
from vidrep.core.progress import progress
from vidrep.core.settings import build, derive_seed
from vidrep.data import shards
from vidrep.data.action_share import check_share, keep_actions
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import Geometry, Shape, parse_size
from vidrep.data.manifest import finish_dataset
from vidrep.data.pictures import resized
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.envs.distracted import Distracted
from vidrep.envs.gridworld import GridWorld
from vidrep.envs.registry import family, make_batch_env
from vidrep.noise.spec import NoiseSpecs, parse_noise
from vidrep.sources.behaviours import WALKS, Behaviour, MazeWalks, Mixed, RandomPlay

SHARD_FRAMES = 20_000
Player = Callable[[np.random.Generator], Behaviour]


@dataclass(frozen=True, kw_only=True)
class CollectSettings:
    frames: int = 100_000
    """How many frames to record. The last episode is cut off to fit."""
    policy: str | None = None
    """`random`; for gridworld also `optimal` and `mixture`, its default; or the output of
    `vidrep rl`."""
    random_share: float = 0.5
    """With a trained policy, the share of episodes that are played at random instead."""
    action_share: float | None = None
    """Keep the actions and rewards of this share of the episodes, to the nearest whole one."""
    size: str | None = None
    """Shrink frames to WxH, as for a rendered environment. Encoders then take both sizes."""
    noise: NoiseSpecs = ()
    """Noise to add, such as diamonds:count=10,size=4. Repeatable."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(self, 2, "frames")
        check_range(self, 0, "seed", "random_share")
        require(self.random_share <= 1, "random_share is above 1. Give a share from 0 to 1.")
        check_share(self.action_share)


@dataclass(frozen=True)
class _Moment:
    frame: NDArray[np.uint8]
    labels: tuple[Any, ...]
    action: Any = None  # this and the reward led into the frame
    reward: float = 0.0


@enough_memory("Give a smaller --size, or fewer --workers or diamonds.")
def collect(
    env: str, out: PathLike, *, workers: int = 1, overwrite: bool = False, **settings: Any
) -> Dataset:
    """Record episodes of `env` with their actions, rewards and labels. See `CollectSettings`.

    The dataset does not depend on `workers`. More than one are spawned processes, so a script must
    then call this under `if __name__ == "__main__":`.
    """
    config, folder = build(CollectSettings, settings), Path(out)
    check_number("workers", workers, 1)
    with _Recorder(env, config) as recorder:
        noise = parse_noise(config.noise).specs()
        origin = {"env": env, **asdict(config), "policy": recorder.policy, "noise": noise}
        with folders.claim(folder, "dataset", origin, overwrite) as work:
            if not folders.is_finished(work):
                sizes = np.diff([*range(0, config.frames, SHARD_FRAMES), config.frames]).tolist()
                missing = {n: size for n, size in enumerate(sizes) if not shards.has_shard(work, n)}
                with progress(
                    "Collecting", config.frames, config.frames - sum(missing.values())
                ) as advance:
                    recorder.record_all(work, missing, workers, advance)
                if config.action_share is not None:
                    _round_share(work, len(sizes), config.action_share)
                labels = recorder.simulator.labels
                finish_dataset(
                    work, len(sizes), recorder.geometry, labels=labels, noise=noise, origin=origin
                )
    return Dataset(folder)


def _round_share(folder: Path, count: int, share: float) -> None:
    """Each shard has rounded its own share up, not knowing how many episodes the others hold."""
    candidates = []
    for number in range(count):
        lengths = np.diff(shards.Shard(folder, number).starts)
        candidates.append(np.fromiter(_spread(share), bool, len(lengths)) & (lengths > 1))
    keep_actions(folder, share, candidates)


class _Recorder(ExitStack):
    """Records shards, each from a seed of its own."""

    def __init__(self, env: str, config: CollectSettings) -> None:
        super().__init__()
        self.env, self.config = env, config
        is_maze = family(env) == "gridworld"
        with ExitStack() as stack:
            # An engine gains nothing from a batch, and with one episode at a time, long episodes
            # are as likely to be recorded as short ones.
            simulator = make_batch_env(env, 64 if is_maze else 1, parse_noise(config.noise))
            self.simulator = stack.enter_context(simulator)
            task = simulator.task if isinstance(simulator, Distracted) else simulator
            policy = config.policy or ("mixture" if is_maze else "random")
            self.policy, self._player = _player(policy, task, config)
            self.geometry = Geometry(shape := simulator.frame_shape)
            if config.size:
                width, height = parse_size(config.size)
                self.geometry = Geometry((height, width, shape[2]), sources=(shape,))
            self.push(stack.pop_all())

    def record_all(
        self, folder: Path, sizes: dict[int, int], workers: int, advance: Callable[[int], None]
    ) -> None:
        if min(workers, len(sizes)) <= 1:
            for number, size in sizes.items():
                self.record(folder, number, size, advance)
            return
        with process_pool(min(workers, len(sizes))) as pool:
            task = partial(_record_elsewhere, self.env, self.config, folder)
            for size in pool.map(task, sizes.keys(), sizes.values()):
                advance(size)

    def record(self, folder: Path, number: int, size: int, advance: Callable[[int], None]) -> None:
        self.simulator.seed(derive_seed(self.config.seed, "collect", number))
        rng = np.random.default_rng(derive_seed(self.config.seed, "behaviour", number))
        with_actions = _spread(1 if self.config.action_share is None else self.config.action_share)
        with shards.write_shard(folder, number, self.geometry.shape) as shard:
            _fill(shard, size, self.simulator, self._player(rng), with_actions, advance)


def _record_elsewhere(
    env: str, config: CollectSettings, folder: Path, number: int, size: int
) -> int:
    with _Recorder(env, config) as recorder:
        recorder.record(folder, number, size, lambda _: None)
    return size


def _player(policy: str, task: BatchEnv, config: CollectSettings) -> tuple[str, Player]:
    """Return a name that identifies the policy, and a maker of its behaviour."""
    if policy == "random":
        return policy, lambda rng: RandomPlay(task, rng)
    if isinstance(task, GridWorld) and policy in WALKS:
        return policy, lambda rng: MazeWalks(task, WALKS[policy], rng)
    if not Path(policy).exists():
        walks = list(WALKS) if isinstance(task, GridWorld) else []
        raise unknown_name("policy", policy, ["random", *walks, "a folder from `vidrep rl`"])
    from vidrep.agents.agent import load_agent

    agent = load_agent(policy, task)

    def mixed(rng: np.random.Generator) -> Behaviour:
        return Mixed(task, agent.play(task, int(rng.integers(2**31))), config.random_share, rng)

    return f"agent {agent.fingerprint()}", mixed


def _spread(share: float) -> Iterator[bool]:
    """Say yes to the first episode, and from then on to `share` of them, evenly."""
    return (math.ceil((n + 1) * share) > math.ceil(n * share) for n in itertools.count())


def _fill(
    shard: shards.ShardWriter,
    size: int,
    env: BatchEnv,
    behaviour: Behaviour,
    with_actions: Iterator[bool],
    advance: Callable[[int], None],
) -> None:
    for moments, ending in _episodes(env, behaviour, size, shard.shape):
        kept = moments[: size - shard.frames]
        shard.add_frames(moment.frame for moment in kept)
        labels = zip(*(moment.labels for moment in kept), strict=True)
        steps = kept[1:] if next(with_actions) else []
        shard.end_episode(
            actions=np.array([moment.action for moment in steps]) if steps else None,
            rewards=np.array([moment.reward for moment in steps], np.float64) if steps else None,
            labels=dict(zip(env.labels, labels, strict=True)),
            ending=ending if len(kept) == len(moments) else shards.TRUNCATED,
        )
        advance(len(kept))
        if shard.frames == size:
            return


def _episodes(
    env: BatchEnv, behaviour: Behaviour, longest: int, shape: Shape
) -> Iterator[tuple[list[_Moment], int]]:
    """Yield episodes as they end, for ever. One that reaches `longest` frames is cut off."""
    running: list[list[_Moment]] = [[] for _ in env.rows]

    def look(rows: Rows) -> Iterator[tuple[int, NDArray[np.uint8], tuple[Any, ...]]]:
        read = env.read_labels(rows)
        labels = [read[name].tolist() for name in env.labels]
        for index, (row, frame) in enumerate(zip(rows, env.frames(rows), strict=True)):
            yield row, resized(frame, *shape[:2]), tuple(values[index] for values in labels)

    ended = env.rows
    while True:
        if len(ended):
            env.reset(ended)
            behaviour.begin(ended)
            for row, frame, labels in look(ended):
                running[row] = [_Moment(frame, labels)]
        actions = behaviour.act()
        step = env.step(actions)
        for row, frame, labels in look(env.rows):
            if env.shows_terminal_frame or not step.terminated[row]:
                running[row].append(_Moment(frame, labels, actions[row], step.rewards[row]))
        ended = np.flatnonzero(step.ended | [len(moments) >= longest for moments in running])
        for row in ended.tolist():
            yield running[row], shards.TERMINATED if step.terminated[row] else shards.TRUNCATED
