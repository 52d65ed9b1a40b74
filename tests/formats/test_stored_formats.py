"""A numbered folder was written by the version that introduced its format. Never rewrite one."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vidrep
from vidrep.agents.agent import load_agent
from vidrep.envs.gridworld import GridWorld


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1")


def test_a_dataset_opens_whole(stored):
    data = vidrep.open_dataset(stored / "dataset")
    assert len(data.episodes) == 4
    for number, episode in enumerate(data.episodes):
        expected = np.arange(8 * 8 * 8 * 3).reshape(8, 8, 8, 3) * (number + 1) % 251
        np.testing.assert_array_equal(episode.frames, expected)
    first, bare = data.episodes[0], data.episodes[3]
    assert [data.action_names[action] for action in first.actions[:2]] == ["LEFT", "RIGHT"]
    assert first.rewards.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    assert first.labels["x"].tolist()[2:5] == [0.5, None, 1]
    assert first.labels["room"].tolist() == [0] * 4 + [1] * 4
    assert (bare.actions, bare.labels) == (None, {})


@pytest.mark.parametrize("name", ["run", "run-unmasking"])
def test_a_run_gives_the_vectors_that_it_gave(name, stored):
    frames = vidrep.open_dataset(stored / "dataset").episodes[1].frames[:3]
    frames[:, ::2, ::3] = 0
    expected = json.loads((stored / "vectors.json").read_text())[name]
    np.testing.assert_allclose(
        vidrep.load_encoder(stored / name).encode(frames), expected, atol=5e-3
    )
    assert vidrep.info(stored / name)["steps"] == 2


def test_an_agent_loads_and_acts(stored):
    world = GridWorld(3)
    play = load_agent(stored / "agent", world).play(world, seed=0)
    play.begin(world.rows)
    assert set(play.act()) <= {0, 1, 2}
    assert vidrep.info(stored / "agent")["steps"] == 8


def test_a_study_reports_and_has_nothing_left_to_do(stored):
    report = vidrep.write_report(stored / "study")
    with Path(report["csv"]).open(newline="") as file:
        measured = {row["metric"] for row in csv.DictReader(file) if row["mean"]}
    assert measured == {"success", "return", "state_f1", "state_accuracy"}
    assert vidrep.study(stored / "study.toml", stored / "study", dry_run=True)["stages"] == []
