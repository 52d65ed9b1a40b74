import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import vidrep
from vidrep.report.results import read_results

STUDY = """
evaluations = ["probe", "rl"]
collect = { frames = 300 }
pretrain = { steps = 150, batch_size = 4, features = 16 }
rl = { steps = 64, envs = 2, rollout = 8, episodes = 4 }
grid = { envs = "gridworld", objectives = ["forward", "random"], noise = ["diamonds"] }
"""
# A real head without cores and one worker node, which each line of input kills and replaces.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster

sizes = {"object_store_memory": 80_000_000}
head = {"num_cpus": 0, "num_gpus": 0, "include_dashboard": False, **sizes}
cluster = Cluster(initialize_head=True, head_node_args=head)
while True:
    worker = cluster.add_node(num_cpus=1, num_gpus=1, **sizes)
    print(cluster.address, flush=True)
    if not sys.stdin.readline():
        break
    cluster.remove_node(worker, allow_graceful=False)
"""


def on_loopback(folder):
    # Even with usage statistics off, Ray asks cloud metadata services where it is running unless
    # this file exists, and reports that statistics are off unless sent elsewhere.
    Path(folder, "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
    return os.environ | {
        "HOME": folder,
        "RAY_TMPDIR": folder,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled:",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use 127.0.0.1 alone
        "RAY_health_check_initial_delay_ms": "0",
        "RAY_health_check_period_ms": "500",
    }


@pytest.fixture
def cluster():
    # A short path, because Ray puts its sockets in it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        env, pipe = on_loopback(folder), subprocess.PIPE
        command = [sys.executable, "-c", CLUSTER]
        with psutil.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:
            try:
                yield process, process.stdout.readline().strip(), env
            finally:
                for each in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()


def test_results_on_ray_equal_local_ones_although_the_worker_is_killed(
    cluster, launch, wait_until, tmp_path
):
    nodes, address, env = cluster
    assert address.startswith("127.0.0.1:")
    file, remote, local = tmp_path / "study.toml", tmp_path / "remote", tmp_path / "local"
    file.write_text(STUDY)
    words = ("study", file, "--out", remote, "--ray", address, "--device=cpu", "--json")
    driver = launch(*words, env=env, stdout=subprocess.PIPE)
    wait_until(
        lambda: any(remote.glob("stages/pretrain-*/metrics.jsonl")) or driver.poll() is not None
    )
    print("kill the worker", file=nodes.stdin, flush=True)
    assert nodes.stdout.readline().strip() == address
    (interrupted,) = remote.glob("stages/pretrain-*/checkpoint.safetensors")
    vidrep.study(file, local, device="cpu")
    summary = json.loads(driver.communicate(timeout=240)[0])
    assert (summary["done"], summary["failed"]) == (7, 0)
    assert not interrupted.exists()
    there, here = read_results(remote), read_results(local)
    assert there.cells == here.cells
    assert there.missing == here.missing == 0
    for cell in here.cells:
        for kind in cell.results:
            assert there.result(cell, kind) == here.result(cell, kind)


PLACES = """
import json, os, signal, sys
from pathlib import Path
from vidrep.studies import backends
from vidrep.studies.stages import Stage

backends.execute = lambda stage, study, device, threads: [os.getpid(), device]
found = []
for gpus in (0, 1):
    with backends.ray_backend(Path(), "auto", sys.argv[1], 1, gpus, 0) as backend:
        found.append([backend.submit(Stage("pretrain", "", {})).result() for _ in range(2)])
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
print(json.dumps(found))
"""


def test_a_task_uses_a_gpu_only_if_it_asked_and_then_has_a_process_of_its_own(cluster):
    _, address, env = cluster
    printed = subprocess.check_output([sys.executable, "-c", PLACES, address], env=env, timeout=200)
    without, with_gpu = json.loads(printed.splitlines()[-1])
    assert [device for _, device in without + with_gpu] == ["cpu", "cpu", "auto", "auto"]
    assert with_gpu[0][0] != with_gpu[1][0]
