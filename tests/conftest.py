import json
import os
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import contextmanager

# Tests run in two processes on small inputs, where more threads only get in each other's way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import vidrep  # noqa: E402
from vidrep.cli.main import main  # noqa: E402
from vidrep.core.folders import claim  # noqa: E402
from vidrep.data.geometry import Geometry  # noqa: E402
from vidrep.data.manifest import finish_dataset  # noqa: E402
from vidrep.data.shards import write_shard  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its JSON."""

    def run(*words):
        capsys.readouterr()
        status = main([*map(str, words), "--json"])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return json.loads(captured.out)

    return run


@pytest.fixture
def cli_error(capsys):
    """Run a command that must be refused, and return its message."""

    def run(*words):
        capsys.readouterr()
        status = main(list(map(str, words)))
        captured = capsys.readouterr()
        assert (status, captured.out) == (2, "")
        return captured.err

    return run


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Store episodes, each a dict of `frames` and any columns, and open the dataset."""

    def write(episodes, per_shard=1000, geometry=None):
        folder, shape = tmp_path_factory.mktemp("data"), episodes[0]["frames"].shape[1:]
        firsts = range(0, len(episodes), per_shard)
        with claim(folder, "dataset", {}):
            for number, first in enumerate(firsts):
                with write_shard(folder, number, shape) as shard:
                    for episode in episodes[first : first + per_shard]:
                        for frame in episode["frames"]:
                            shard.add_step([frame])
                        shard.end_episode(**{k: v for k, v in episode.items() if k != "frames"})
            geometry = geometry or Geometry(shape)
            finish_dataset(
                folder, len(firsts), {"camera": geometry}, labels={}, noise=[], origin={}
            )
        return vidrep.open_dataset(folder)

    return write


@pytest.fixture(scope="session")
def static(store):
    """Store episodes of random pixels with the given lengths."""

    def write(*lengths, shape=(8, 8, 3), **options):
        rng = np.random.default_rng(0)
        frames = [rng.integers(0, 256, (length, *shape), np.uint8) for length in lengths]
        return store([{"frames": each} for each in frames], **options)

    return write


@pytest.fixture(scope="session")
def gridworld(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gridworld")
    return vidrep.collect("gridworld", folder, frames=1200, noise="diamonds")


@pytest.fixture(scope="session")
def run(gridworld, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    vidrep.pretrain(gridworld, folder, steps=5, batch_size=16, features=32)
    return folder


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.01)

    return wait


@pytest.fixture
def launch():
    """Start a command in a process of its own, after the Python statements `setup`."""
    started = []

    def start(*words, setup="", **options):
        code = f"{setup}\nfrom vidrep.cli.main import main\nraise SystemExit(main())"
        started.append(subprocess.Popen([sys.executable, "-c", code, *map(str, words)], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def stopped_at(monkeypatch):
    """Within the block, training must be interrupted at `step`, with a checkpoint there."""
    from vidrep.training import loop

    @contextmanager
    def stopped(step):
        real = loop.Trainer.update

        def update(trainer):
            if trainer.state.steps == step:
                raise KeyboardInterrupt
            return real(trainer)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
            patch.setattr(loop.Trainer, "update", update)
            yield

    return stopped


@pytest.fixture
def in_process(monkeypatch):
    """Do a study's stages in this process, which saves starting a worker."""
    from vidrep.studies.backends import Backend
    from vidrep.studies.stages import execute

    @contextmanager
    def backend(study, device, workers):
        def submit(stage):
            future = Future()
            future.set_result(execute(stage, study, device, 1))
            return future

        yield Backend(submit, 1)

    monkeypatch.setattr("vidrep.studies.run.local_backend", backend)


@pytest.fixture(scope="session")
def robot(tmp_path_factory):
    """Two cameras and joint readings. The action needs the wrist, the joints and a history."""
    rng, episodes = np.random.default_rng(0), []
    for number in range(30):
        light, joints = rng.integers(2, size=21), rng.normal(size=(21, 3))
        wrist = np.broadcast_to(255 * light[:, None, None, None], (21, 16, 24, 3)).astype(np.uint8)
        actions = np.stack(
            [light[np.maximum(np.arange(20) - 1, 0)] + 2.0, 10 * np.tanh(joints[:-1, 0])], 1
        )
        top = rng.integers(100, 110, (21, 16, 16, 3), np.uint8)
        labels = {"before": light[np.maximum(np.arange(21) - 1, 0)], "reach": joints[:, 0]}
        episode = {"top": top, "wrist": wrist, "state": joints, "labels": labels}
        episodes.append(episode | ({"actions": actions} if number < 24 else {}))
    settings = {"camera": ["top", "wrist=12x8"], "input": "state[:2]", "size": "16x16"}
    return vidrep.import_data(episodes, tmp_path_factory.mktemp("robot"), **settings)
