"""What can be checked without LeRobot. `make lerobot-check` runs its own loader and factory."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow.parquet
import pytest
from safetensors.numpy import load_file

import vidrep


@pytest.fixture(scope="module")
def agent(robot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    vidrep.imitate(robot, folder, method="clone", steps=30, features=16, chunk=4, execute=3)
    return folder


def test_a_dataset_comes_back_with_its_guesses_marked(robot, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("vidrep.export.lerobot_dataset.LONGEST", 10)  # for several files
    vidrep.label(robot, tmp_path / "guessed", slow=True, foreground=False, steps=2)
    words = ("export", tmp_path / "guessed", "--format", "lerobot", "--out", tmp_path / "out")
    result = cli(*words, "--task", "Reach")
    assert [result[key] for key in ("episodes", "frames", "guessed")] == [30, 600, 120]
    assert len(list((tmp_path / "out/data").rglob("*.parquet"))) == 6
    rows = pyarrow.parquet.read_table(tmp_path / "out/data").to_pydict()
    assert rows["guessed"] == [False] * 480 + [True] * 120
    back = vidrep.import_data(tmp_path / "out", tmp_path / "back", camera="wrist", size="12x8")
    named = vidrep.import_data(tmp_path / "out", tmp_path / "named", action="action[:1]")
    assert [each.guessed for each in named.episodes] == [each.guessed for each in back.episodes]
    assert not any(each.get("remarks") for each in back.plan)
    stored = vidrep.open_dataset(tmp_path / "guessed")
    for own, theirs in zip(stored.episodes, back.episodes, strict=True):
        np.testing.assert_allclose(theirs.actions, own.actions[:-1], rtol=1e-6)
        assert theirs.guessed == own.guessed
        np.testing.assert_array_equal(theirs.inputs["state"], own.inputs["state"][:-1])
        assert np.abs(theirs.frames[:].astype(int) - own.cameras["wrist"][:-1]).max() <= 3


@pytest.mark.parametrize("actions", [["L", "R", "N", "R"], [3, 0, 1, 3], [[0, 1], [1, 1]] * 2])
def test_classes_come_back_as_classes(store, tmp_path, actions):
    data = store([{"frames": np.zeros((5, 8, 8, 3), np.uint8), "actions": actions}])
    vidrep.export_lerobot(data, tmp_path / "out")
    back = vidrep.import_data(tmp_path / "out", tmp_path / "back", size="8x8")
    assert back.types["action"].discrete
    assert back.action_names == data.action_names
    assert back.episodes[0].actions.tolist() == data.episodes[0].actions[:-1].tolist()


def test_steps_without_an_action_are_left_out_and_counted(store, tmp_path):
    actions = np.array([1, 2, np.nan, 4, 5, 6.0])
    frames = np.zeros((7, 5, 7, 1), np.uint8)
    data = store([{"frames": frames, "actions": actions}, {"frames": frames}])
    result = vidrep.export_lerobot(data, tmp_path)
    assert (result["episodes"], result["left_out"]) == (2, 7)
    rows = pyarrow.parquet.read_table(tmp_path / "data").to_pydict()
    assert (rows["action"], rows["frame_index"]) == ([1, 2, 4, 5, 6], [0, 1, 0, 1, 2])


def test_only_an_earlier_export_is_replaced(robot, agent, static, tmp_path, cli_error):
    vidrep.export_lerobot(robot, out := tmp_path / "out")
    with pytest.raises(vidrep.VidrepError, match="pass --overwrite"):
        vidrep.export_lerobot(robot, out)
    with pytest.raises(vidrep.VidrepError, match="has no actions"):
        vidrep.export_lerobot(static(5), out, overwrite=True)
    assert (out / "meta/info.json").exists()
    (out / "notes.txt").write_text("mine")
    for folder in (out, robot.path, agent):
        with pytest.raises(vidrep.VidrepError, match="no export wrote"):
            vidrep.export_lerobot(robot, folder, overwrite=True)
    (out / "notes.txt").unlink()
    vidrep.export_lerobot(agent, out, overwrite=True)
    assert not (out / "meta/info.json").exists()
    config = json.loads((out / "config.json").read_text())
    model = onnxruntime.InferenceSession(load_file(out / "model.safetensors")["model"].tobytes())
    assert [each.name for each in model.get_inputs()] == ["top", "wrist", "state"]
    assert config["sources"][1:] == ["observation.images.wrist", "observation.state"]
    assert "--format lerobot" in cli_error("export", robot.path, "--out", tmp_path / "data.onnx")


def test_the_manual_s_loop_acts_as_the_agent_does(robot, agent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vidrep.export_agent(agent, "policy.onnx")
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
    [code] = [x for x in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "onnxruntime" in x]
    exec(code, found := {})
    episode, player = robot.episodes[0], vidrep.load_agent(agent)
    seen = [{n: x[t] for n, x in (episode.cameras | episode.inputs).items()} for t in range(12)]
    np.testing.assert_allclose(list(found["actions"](seen)), list(map(player.act, seen)), atol=1e-3)
    about, state = found["about"], robot.column("input/state").values
    assert about["action"]["components"] == robot.action_components
    assert about["action"]["ranges"][0] == [2, 3]
    ends = np.stack([state.min(axis=0), state.max(axis=0)], axis=1)
    np.testing.assert_allclose(about["readings"]["state"]["ranges"], ends)


def test_act_warns_once_of_an_input_in_other_units_and_explains_its_refusals(robot, agent):
    episode, player = robot.episodes[0], vidrep.load_agent(agent)
    seen = {name: x[0] for name, x in (episode.cameras | episode.inputs).items()}
    with pytest.warns(
        UserWarning, match=r"'state' is far from .*: state_1 is 57.3, and was"
    ) as got:
        [player.act(seen | {"state": x}) for x in (seen["state"], [0, 57.3], [57.3, 57.3])]
    assert len(got) == 1
    for change, advice in (
        ({"state": [0, 0, 0]}, "latest 2, in the order state_0, state_1"),
        ({"top": seen["top"].transpose(2, 0, 1)}, "channels last"),
        ({"top": seen["top"][:9]}, "Set the camera as it was"),
    ):
        with pytest.raises(vidrep.VidrepError, match=advice):
            player.act(seen | change)


def test_inputs_of_other_names_are_joined_as_the_state(tmp_path):
    episode = {"frames": np.zeros((3, 8, 8, 3), np.uint8), "actions": np.ones((2, 2)) / 2}
    episode |= {"arm": np.arange(6.0).reshape(3, 2), "grip": np.full((3, 1), 9.5)}
    data = vidrep.import_data([episode], tmp_path / "data", input=["arm", "grip"])
    vidrep.export_lerobot(data, tmp_path / "out")
    rows = pyarrow.parquet.read_table(tmp_path / "out/data").to_pydict()
    assert rows["observation.state"] == [[0, 1, 9.5], [2, 3, 9.5]]
