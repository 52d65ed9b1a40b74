"""A numbered folder was written by the version that introduced its format. Never rewrite one."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import vidrep
from vidrep.data.shards import Shard
from vidrep.training import presets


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


def test_an_agent_loads_and_plays(stored):
    assert vidrep.play(stored / "agent", "gridworld", episodes=3)["return"] >= -0.1201
    assert vidrep.info(stored / "agent")["steps"] == 8


def test_an_agent_gives_the_actions_that_it_gave(stored):
    agent = vidrep.load_agent(stored / "agent-box")
    frames = [(np.arange(192).reshape(8, 8, 3) * n % 5 + 245).astype(np.uint8) for n in (1, 2, 3)]
    expected = json.loads((stored / "actions.json").read_text())
    np.testing.assert_allclose([agent.act(frame) for frame in frames], expected, atol=1e-3)


def test_finished_folders_are_returned_as_they_are(stored):
    settings = {"steps": 2, "batch_size": 4, "features": 4, "vq_heads": 2, "vq_codes": 4}
    run = vidrep.pretrain(stored / "dataset", stored / "run", vq=True, vq_dimension=2, **settings)
    assert run["resumed_from"] == 2
    with pytest.raises(vidrep.VidrepError, match="kept no heads"):
        vidrep.load_objective(stored / "run", stored / "dataset")


def test_an_unfinished_run_resumes(stored):
    objective = f"{Path(__file__).parents[2]}/examples/my_objective.py:GuessTheGap"
    settings = {"objective": objective, "steps": 4, "batch_size": 4, "features": 4}
    run = vidrep.pretrain(stored / "dataset", stored / "unfinished-run", **settings)
    assert (run["resumed_from"], run["steps"]) == (2, 4)


def test_an_unfinished_agent_resumes_with_the_defaults_that_it_had(stored):
    settings = {"steps": 24, "envs": 1, "rollout": 8, "episodes": 2, "hidden": 2}
    before = (stored / "unfinished-agent" / "metrics.jsonl").read_text()
    agent = vidrep.rl(None, "gridworld", stored / "unfinished-agent", observe="state", **settings)
    assert agent["steps"] == 24
    assert vidrep.load_agent(stored / "unfinished-agent").policy._given.zero_start
    assert (stored / "unfinished-agent" / "metrics.jsonl").read_text().startswith(before)


def test_an_unfinished_dataset_resumes_to_what_a_new_one_holds(stored, monkeypatch):
    monkeypatch.setattr("vidrep.collecting.collect.SHARD_FRAMES", 30)
    kept = (stored / "unfinished-dataset" / "shard-000000.frames").stat().st_mtime_ns
    resumed, new = (
        vidrep.collect("gridworld", stored / name, frames=60, action_share=0.5, size="8x8")
        for name in ("unfinished-dataset", "new")
    )
    assert resumed.fingerprint == new.fingerprint
    assert (stored / "unfinished-dataset" / "shard-000000.frames").stat().st_mtime_ns == kept


def test_an_unfinished_study_does_only_what_it_lacks(stored, in_process):
    next((stored / "study" / "results").glob("rl-*.json")).unlink()
    done = vidrep.study(stored / "study.toml", stored / "study")
    assert [(stage["kind"], stage["error"]) for stage in done["stages"]] == [
        ("collect", None),
        ("pretrain", None),
        ("rl", None),
    ]


def test_a_folder_keeps_the_defaults_that_it_was_begun_with(stored, monkeypatch, in_process):
    settings = {"steps": 2, "batch_size": 4, "features": 4}
    vidrep.pretrain(stored / "dataset", stored / "old", **settings)
    vidrep.study(stored / "study.toml", stored / "study")
    monkeypatch.setitem(presets.GENERAL, "learning_rate", 0.5)
    runs = (vidrep.pretrain(stored / "dataset", stored / n, **settings) for n in ("old", "new"))
    assert [run["settings"]["learning_rate"] for run in runs] == [0.004, 0.5]
    assert vidrep.study(stored / "study.toml", stored / "study", dry_run=True)["stages"] == []


def test_a_study_reports_and_has_nothing_left_to_do(stored):
    report = vidrep.write_report(stored / "study")
    with Path(report["csv"]).open(newline="") as file:
        measured = {row["metric"] for row in csv.DictReader(file) if row["mean"]}
    assert measured == {"success", "return", "state_f1", "state_accuracy"}
    assert vidrep.study(stored / "study.toml", stored / "study", dry_run=True)["stages"] == []


def test_version_2_opens_whole_and_gives_what_it_gave():
    folder = Path(__file__).with_name("2")
    data, expected = (
        vidrep.open_dataset(folder / "dataset"),
        json.loads((folder / "outputs.json").read_text()),
    )
    episode, frames = data.episodes[1], np.arange(8 * 8 * 8 * 3).reshape(8, 8, 8, 3) * 2 % 251
    np.testing.assert_array_equal(episode.cameras["wrist"], frames[:, :6, :5])
    assert episode.inputs["state"][1].tolist() == [2, 3]
    assert [each.guessed for each in data.episodes] == [False, False, False, True]
    assert vidrep.load_objective(folder / "run", data)[0].observation.history == 2
    vectors = vidrep.load_encoder(folder / "run").encode(episode)[:3]
    np.testing.assert_allclose(vectors, expected["run"], atol=5e-3)
    policy = vidrep.load_agent(folder / "agent").policy
    given = {"top": episode.frames[:3], "state": episode.inputs["state"][:3]}
    logits = policy.head(
        policy.body({name: torch.from_numpy(x)[None] for name, x in given.items()})
    )
    np.testing.assert_allclose(logits.flatten(), expected["agent"], atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "recorded"),
    [
        ({"actions": ["left", "上"]}, "6086ef2d1cddcf64"),
        ({"actions": ["left", None]}, "91a70b3a5a0fbc60"),
        ({"infos": [{}, {}, {}]}, "0e8a1ef87e2bdc14"),
    ],
)
def test_episodes_keep_the_hash_by_which_format_1_knows_them(columns, recorded, tmp_path):
    frames = np.zeros((3, 8, 8, 3), np.uint8)
    vidrep.import_data([{"frames": frames, **columns}], tmp_path, size="8x8")
    assert Shard(tmp_path, 0).notes["inputs"][:16] == recorded
    with pytest.raises(vidrep.VidrepError, match="other episodes"):
        vidrep.import_data([{"frames": frames, "actions": ["left", "下"]}], tmp_path, size="8x8")
