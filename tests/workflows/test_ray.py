import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import vidrep
from vidrep.report.results import Results

STUDY = """
evaluations = ["probe", "rl"]
collect = { frames = 300 }
pretrain = { steps = 150, batch_size = 4, features = 16 }
rl = { steps = 64, envs = 2, rollout = 8, episodes = 4 }
grid = { envs = "gridworld", objectives = ["forward", "random"], noise = ["diamonds"] }
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for each in [*parent.children(recursive=True), parent]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


class Cluster:
    """A real Ray head without cores, on loopback, to which workers are added."""

    def __init__(self, folder):
        # Even with usage statistics off, Ray asks cloud metadata services where it is running
        # unless this file exists, and reports that statistics are off unless sent elsewhere.
        Path(folder, "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
        self.env = os.environ | {
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled:",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback alone
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
        }
        self.folder, self.port, self.nodes = folder, free_port(), []
        self.address = f"127.0.0.1:{self.port}"

    def start(self, *words):
        log = Path(self.folder, f"node-{len(self.nodes)}.log")
        common = ("--block", "--node-ip-address=127.0.0.1", "--disable-usage-stats")
        sizes = ("--object-store-memory=80000000", "--min-worker-port=0", "--max-worker-port=0")
        command = [Path(sys.executable).with_name("ray"), "start", *common, *sizes, *words]
        with log.open("w") as file:
            env = self.env | {"PYTHONUNBUFFERED": "1"}
            self.nodes.append(subprocess.Popen(command, env=env, stdout=file, stderr=file))
        node = self.nodes[-1]

        def ready():
            assert node.poll() is None, log.read_text()
            return "Ray runtime started" in log.read_text()

        return ready

    def add_worker(self):
        return self.start(f"--address={self.address}", "--num-cpus=1", "--num-gpus=0")


@pytest.fixture
def cluster(wait_until):
    # A short path, because Ray puts its sockets in it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        made = Cluster(folder)
        try:
            head = ("--head", f"--port={made.port}", "--num-cpus=0", "--include-dashboard=false")
            wait_until(made.start(*head))
            yield made
        finally:
            for node in made.nodes:
                kill_tree(node)


def test_results_on_ray_equal_local_ones_although_the_worker_is_killed(
    cluster, launch, wait_until, tmp_path
):
    file, remote, local = tmp_path / "study.toml", tmp_path / "remote", tmp_path / "local"
    file.write_text(STUDY)
    cluster.add_worker()
    words = ("study", file, "--out", remote, "--ray", cluster.address, "--device=cpu", "--json")
    driver = launch(*words, env=cluster.env, stdout=subprocess.PIPE)
    wait_until(
        lambda: any(remote.glob("stages/pretrain-*/metrics.jsonl")) or driver.poll() is not None
    )
    kill_tree(cluster.nodes[-1])
    (interrupted,) = remote.glob("stages/pretrain-*/checkpoint.safetensors")
    cluster.add_worker()
    vidrep.study(file, local, device="cpu")
    summary = json.loads(driver.communicate(timeout=240)[0])
    assert (summary["done"], summary["failed"]) == (7, 0)
    assert not interrupted.exists()
    there, here = Results(remote), Results(local)
    assert there.cells == here.cells
    assert there.missing == here.missing == 0
    for cell in here.cells:
        for kind in cell.results:
            assert there.result(cell, kind) == here.result(cell, kind)
