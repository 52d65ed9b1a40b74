"""Record a dataset from a simulator."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vidrep.collecting.recorder import Recorder, spread
from vidrep.collecting.settings import CollectSettings
from vidrep.core import folders
from vidrep.core.files import PathLike
from vidrep.core.limits import check_number, enough_memory
from vidrep.core.processes import process_pool
from vidrep.core.progress import progress
from vidrep.core.settings import build
from vidrep.data import shards
from vidrep.data.action_share import keep_actions
from vidrep.data.dataset import Dataset
from vidrep.data.manifest import finish_dataset
from vidrep.noise.clips import clips_hash
from vidrep.noise.spec import parse_noise

SHARD_FRAMES = 20_000
SHARD_EPISODES = {"gridworld": 2000}
OTHER_SHARD_EPISODES = 10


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
    noise = parse_noise(config.noise)
    with Recorder(env, config) as recorder:
        chosen = {"policy": recorder.policy.name, "random_share": recorder.policy.random_share}
        clips = {"clips": clips_hash(noise.video)} if noise.video else {}
        origin = {"env": env, **asdict(config), **chosen, "noise": noise.specs(), **clips}
        with folders.claim(folder, "dataset", origin, overwrite) as work:
            if not folders.is_finished(work):
                count = _record(recorder, work, workers)
                if config.action_share is not None:
                    _round_share(work, count, config.action_share)
                finish_dataset(
                    work,
                    count,
                    recorder.cameras,
                    labels=recorder.simulator.labels,
                    noise=noise.specs(),
                    origin=origin,
                    action_repeat=config.action_repeat or 1,
                    rate=recorder.simulator.rate,
                )
    return Dataset(folder)


def _record(recorder: Recorder, folder: Path, workers: int) -> int:
    """Write the shards that are missing, and return how many there are."""
    config, total, most = recorder.config, recorder.config.frames, SHARD_FRAMES
    if config.episodes:
        total, most = config.episodes, SHARD_EPISODES.get(recorder.env, OTHER_SHARD_EPISODES)
    sizes = np.diff([*range(0, total, most), total]).tolist()
    missing = {n: size for n, size in enumerate(sizes) if not shards.has_shard(folder, n)}
    unit = "episodes" if config.episodes else "frames"
    with progress("Collecting", total, unit, total - sum(missing.values())) as advance:
        if min(workers, len(missing)) <= 1:
            for number, size in missing.items():
                recorder.record(folder, number, size, advance)
        else:
            with process_pool(min(workers, len(missing))) as pool:
                task = partial(_record_elsewhere, recorder.env, config, folder)
                for size in pool.map(task, missing.keys(), missing.values()):
                    advance(size)
    return len(sizes)


def _record_elsewhere(
    env: str, config: CollectSettings, folder: Path, number: int, size: int
) -> int:
    with Recorder(env, config) as recorder:
        recorder.record(folder, number, size, lambda _: None)
    return size


def _round_share(folder: Path, count: int, share: float) -> None:
    """Each shard has rounded its own share up, not knowing how many episodes the others hold."""
    candidates = []
    for number in range(count):
        lengths = np.diff(shards.Shard(folder, number).starts)
        candidates.append(np.fromiter(spread(share), bool, len(lengths)) & (lengths > 1))
    keep_actions(folder, share, candidates)
