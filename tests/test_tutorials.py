"""The tutorials' commands, read from their pages and run at a tiny size."""

import csv
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

import vidrep

ROOT = Path(__file__).parents[1]
QUICK = ["--steps", 2, "--batch-size", 4]
TINY = {
    "collect": ["--frames", 600],
    "compare": ["--steps", 2, "--seeds", 1],
    "imitate": QUICK,
    "play": ["--episodes", 1],
    "pretrain": QUICK,
    "reconstruct": ["--steps", 2],
    "study": ["--budget", "smoke"],
    "examples/pong.py": ["--games", 9, "--seconds", 3],
}


@pytest.fixture
def follow(cli, capsys, tmp_path, monkeypatch, in_process):
    """Run a page's commands, and return the last result of each by its first word."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def python(*words):
        if words[0] == "-c":
            return exec(words[1], {})
        monkeypatch.setattr(sys, "argv", list(map(str, words)))
        runpy.run_path(words[0], run_name="__main__")
        return capsys.readouterr().out

    def run(page):
        text, results = (ROOT / "docs" / page).read_text().replace("\\\n", " "), {}
        for line in re.findall(r"^(?:vidrep|python) .*", text, re.MULTILINE):
            program, first, *rest = shlex.split(line, comments=True)
            command = cli if program == "vidrep" else python
            results[first] = command(first, *rest, *TINY.get(first, []))
        return results

    return run


def test_the_robot_tutorial_runs_as_it_is_written(follow):
    rng, buffer = np.random.default_rng(0), zarr.open_group("pusht_cchi_v7_replay.zarr", mode="w")
    buffer["data/img"] = rng.integers(250, 256, (350, 96, 96, 3)).astype(np.float32)
    buffer["data/state"] = state = 256 + 200 * np.sin(np.arange(350)[:, None] / [30, 40, 9, 8, 7])
    buffer["data/action"] = np.roll(state[:, :2], -1, axis=0)
    buffer["meta/episode_ends"] = np.arange(14, 351, 14)
    results = follow("robot-tutorial.md")
    assert 0 <= results["play"]["return"] <= 1
    assert (list(results["export"]["inputs"]), results["export"]["chunk"]) == (["img", "state"], 16)
    assert vidrep.info("few")["inverse"]["action_error"] < 1e-6


def test_the_gameplay_tutorial_runs_as_it_is_written(follow):
    results = follow("gameplay-tutorial.md")
    assert (results["imitate"]["episodes"], results["imitate"]["labelled_episodes"]) == (9, 3)
    assert re.search(r"Won \d+ points", results["examples/pong.py"])
    pong, data = runpy.run_path("examples/pong.py"), vidrep.open_dataset("pong")
    held = [key for _, key in pong["rounds"](pong["scripted"], 0, 3, {-1: 0, 0: 0, 1: 0})]
    assert [data.action_names[each] for each in data.episodes[0].actions] == held[:-2:2]


def test_the_objective_tutorial_runs_as_it_is_written(follow):
    results = follow("objective-tutorial.md")
    assert results["pretrain"]["options"] == {"gap": 4}
    with Path("study.csv").open() as file:
        scores = {row["method"]: float(row["state_f1"]) for row in csv.DictReader(file)}
    assert list(scores) == ["random", "forward", "mine"]
    shown = (ROOT / "docs" / "objective-tutorial.md").read_text().split("```python\n")[1]
    assert (ROOT / "examples" / "my_objective.py").read_text().endswith(shown.split("```")[0])
