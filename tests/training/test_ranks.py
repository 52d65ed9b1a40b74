import json
import os
import subprocess
import sys

import psutil
import pytest
import torch

import vidrep
from vidrep.runs.metrics import read_metrics
from vidrep.runs.tensors import load_tensors

# An odd batch gives the ranks unequal shares. With a large epsilon, Adam's step follows the size of
# the gradient, so a wrong factor shows, and rounding does not decide any sign.
SMALL = {"steps": 3, "batch_size": 9, "features": 16, "whiten": False, "adam_epsilon": 0.1}
CASES = {
    "forward": {"noise": ["gaussian:std=0.1", "mask:ratio=0.2"]},
    "contrastive": {},
    "mstdim": {},
    "cpc": {},
    "vae": {},
}
POLICY = {"steps": 3, "batch_size": 8, "features": 16, "head": "flow", "learning_rate": 1e-4}
SCRIPT = """
import atexit, json, os, sys, torch, vidrep, weakref
atexit.register(lambda: group() is None or os._exit(3))  # its threads would race with the exit
data, out, small, cases, policy = json.loads(sys.argv[1])
for name, own in cases.items():
    vidrep.pretrain(data, f"{out}/{name}", objective=name, device="cpu", **small, **own)
group = weakref.ref(torch.distributed.group.WORLD)
for method in ("inverse", "pipeline"):
    vidrep.imitate(data, f"{out}/{method}", method=method, device="cpu", **policy)
from vidrep.cli.main import main
main(["pretrain", data, "--out", f"{out}/cli", "--steps", "1", "--batch-size", "4", "--json"])
"""


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setenv("VIDREP_PRECISION", "float32")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def assert_alike(first, second, file="encoder.safetensors", atol=1e-5):
    one, two = (next(iter(load_tensors(each / file)[0].values())) for each in (first, second))
    torch.testing.assert_close(one, two, atol=atol, rtol=1e-4)


def test_two_ranks_under_torchrun_learn_what_one_process_does(robot, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    asked = json.dumps([str(robot.path), str(tmp_path / "two"), SMALL, CASES, POLICY])
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [sys.executable, *torchrun, "--nproc-per-node", "2", script, asked]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=400).stdout
    assert json.loads(printed)["steps"] == 1  # from one rank alone
    for name, own in CASES.items():
        one, two = tmp_path / name, tmp_path / "two" / name
        vidrep.pretrain(robot, one, objective=name, device="cpu", **SMALL, **own)
        assert_alike(one, two)
        assert read_metrics(two)[0]["loss"] == pytest.approx(read_metrics(one)[0]["loss"], 1e-4)
    for method, tolerance in (("inverse", 1e-3), ("pipeline", 0.05)):  # tuning draws its own noise
        one = vidrep.imitate(robot, tmp_path / method, method=method, device="cpu", **POLICY)
        two = vidrep.info(tmp_path / "two" / method)
        assert two["action_error"] == pytest.approx(one["action_error"], tolerance)


def test_after_a_rank_is_killed_the_run_resumes_on_another_number(
    robot, launch, cli, wait_until, tmp_path
):
    objective = tmp_path / "waits.py"
    objective.write_text(
        f"""
import pathlib, time, torch
from vidrep.objectives.contrastive import Contrastive
from vidrep.training import loop

class Waits(Contrastive):
    calls = 0
    def loss(self, encoder, batch):
        self.calls += 1
        if torch.distributed.is_initialized():
            loop.CHECKPOINT_SECONDS = 0
            if self.calls == 4 and torch.distributed.get_rank() == 0:
                pathlib.Path({str(tmp_path / "waiting")!r}).touch()
                time.sleep(300)
        return super().loss(encoder, batch)
"""
    )
    words = ["pretrain", robot.path, "--objective", f"{objective}:Waits", "--steps", 6]
    words += ["--batch-size", 8, "--adam-epsilon", 0.1, "--whiten", False, "--device", "cpu"]
    process = launch(*words, "--out", tmp_path / "two", "--devices", 2, stderr=subprocess.PIPE)
    wait_until(lambda: (tmp_path / "waiting").exists() or process.poll() is not None)
    children = psutil.Process(process.pid).children()
    ranks = [each for each in children if "spawn_main" in " ".join(each.cmdline())]
    ranks[1].kill()
    assert b"Repeat the command to resume" in process.communicate(timeout=60)[1]
    assert (process.returncode, psutil.wait_procs(ranks, timeout=20)[1]) == (2, [])
    assert cli(*words, "--out", tmp_path / "two")["resumed_from"] == 3
    cli(*words, "--out", tmp_path / "one")
    assert_alike(tmp_path / "one", tmp_path / "two")


@pytest.mark.parametrize(
    ("words", "message"), [([0], "from 1 to"), ([2, "--device", "cpu:0"], "is one device")]
)
def test_a_count_that_cannot_be_meant_is_refused(words, message, robot, cli_error, tmp_path):
    assert message in cli_error("imitate", robot.path, "--out", tmp_path, "--devices", *words)


def test_ranks_meet_in_a_temporary_folder_of_any_name(robot, launch, tmp_path):
    (folder := tmp_path / "my temp #1?").mkdir()
    words = ["pretrain", robot.path, "--out", tmp_path / "run", "--steps", 1, "--devices", 2]
    process = launch(*words, "--device", "cpu", env=os.environ | {"TMPDIR": str(folder)})
    assert process.wait(timeout=120) == 0
