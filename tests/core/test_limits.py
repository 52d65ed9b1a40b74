import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import vidrep
from vidrep.cli.main import main
from vidrep.core.devices import pick_device
from vidrep.core.limits import LIMITS


@pytest.mark.parametrize(
    "words",
    [
        "pretrain DATA --features 100000",
        "pretrain DATA --seed 100000000000000000000",
        "pretrain DATA --batch-size 100000",
        "pretrain DATA --set gap=1000000000",
        "encode RUN DATA --seed 100000000000000000000",
        "compare DATA --seeds 1000000000",
        "rl RUN --env gridworld --envs 1000000000",
        "collect gridworld --frames 10000000000000",
        "collect gridworld --noise diamonds:count=1000000000",
        "collect gridworld --noise diamonds:count=10000,size=50",
    ],
)
def test_an_absurd_value_is_refused_with_its_limit(words, gridworld, run, cli_error, tmp_path):
    words = [{"DATA": gridworld.path, "RUN": run}.get(word, word) for word in words.split()]
    assert "the limit" in cli_error(*words, "--out", tmp_path / "out.npy")
    assert not list(tmp_path.iterdir())


def test_full_hd_frames_are_refused_for_pretraining(store, cli_error, tmp_path):
    data = store([{"frames": np.zeros((8, 1080, 1920, 3), np.uint8)}] * 2)
    assert "smaller --size" in cli_error("pretrain", data.path, "--out", tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA caps allocations on Linux only")
def test_running_out_of_memory_below_the_limits_is_explained(gridworld, launch, tmp_path):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))"
    words = ("pretrain", gridworld.path, "--out", tmp_path, "--features", 16_000)
    process = launch(*words, setup=setup, stderr=subprocess.PIPE, text=True)
    assert process.communicate()[1].startswith("error: There is not enough memory. Lower")
    assert process.returncode == 2


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    rows = re.findall(r"^\| (`.*`) \| ([\d,]+) \|$", page, re.MULTILINE)
    stated = {
        n: int(x.replace(",", "")) for names, x in rows for n in re.findall(r"`(\w+)`", names)
    }
    assert stated == LIMITS


def test_names_are_printed_in_part_and_on_any_console(store, monkeypatch):
    names = ["左", *(f"键{number}" for number in range(5000))]
    data = store([{"frames": np.zeros((5002, 2, 2, 1), np.uint8), "actions": names}])
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["info", str(data.path)]) == 0
    assert re.search(rb"\(\\u5de6, .{,200} and 4,989 more\)", console.buffer.getvalue())


def test_a_text_label_with_too_many_names_is_not_called_continuous(store):
    frames = np.zeros((200, 8, 8, 3), np.uint8)
    data = store(
        [{"frames": frames, "labels": {"id": [f"{n}.{t}" for t in range(200)]}} for n in range(5)]
    )
    with pytest.raises(vidrep.VidrepError, match="group its names"):
        vidrep.probe(torch.nn.Flatten(), data)


def test_a_gpu_that_cannot_be_used_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto").type != "cuda"
