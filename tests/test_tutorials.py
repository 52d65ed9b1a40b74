import re
import shlex
from pathlib import Path

import numpy as np
import zarr

import vidrep

DOCS = Path(__file__).parents[1] / "docs"
TINY = {"imitate": ["--steps", 2, "--batch-size", 4], "play": ["--episodes", 1]}


def test_the_robot_tutorial_runs_as_it_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, buffer = np.random.default_rng(0), zarr.open_group("pusht_cchi_v7_replay.zarr", mode="w")
    buffer["data/img"] = rng.integers(250, 256, (150, 96, 96, 3)).astype(np.float32)
    buffer["data/state"] = state = rng.uniform(0, 512, (150, 5))
    buffer["data/action"] = np.roll(state[:, :2], -1, axis=0)
    buffer["meta/episode_ends"] = np.arange(6, 151, 6)
    text = (DOCS / "robot-tutorial.md").read_text().replace("\\\n", " ")
    commands = [shlex.split(line) for line in re.findall(r"^vidrep (.*)", text, re.MULTILINE)]
    results = {words[0]: cli(*words, *TINY.get(words[0], [])) for words in commands}
    assert 0 <= results["play"]["return"] <= 1
    assert (list(results["export"]["inputs"]), results["export"]["chunk"]) == (["img", "state"], 16)
    assert vidrep.info("few")["inverse"]["action_error"] < 1e-6
