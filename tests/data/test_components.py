import json
from dataclasses import replace

import numpy as np
import pytest

import vidrep
from vidrep.data.columns import ColumnType, to_column
from vidrep.data.components import work_out
from vidrep.data.films import save_mp4

RNG = np.random.default_rng(0)
WALK = np.cumsum(RNG.normal(0, 0.3, (4, 200)), axis=1)


def imported(folder, actions, state=None):
    episodes = [
        {"frames": np.zeros((len(own) + 1, 4, 4, 3), np.uint8), "actions": own} for own in actions
    ]
    for episode, own in zip(episodes, () if state is None else state, strict=False):
        episode["state"] = own
    inputs = () if state is None else "state"
    return vidrep.import_data(episodes, folder, size="4x4", input=inputs)


def kinds(data, column="action"):
    return [each.kind for each in data.components[column]]


@pytest.mark.parametrize(
    ("values", "turn"),
    [
        (RNG.choice([-3.13, 3.13], (4, 50)), (-np.pi, np.pi)),
        (np.repeat([[-3.13], [3.13]], 50, axis=1), (-np.pi, np.pi)),
        ((WALK + np.pi) % (2 * np.pi) - np.pi, (-np.pi, np.pi)),
        (np.degrees(WALK) % 360, (0, 360)),
        (RNG.uniform(-np.pi, np.pi, (4, 200)), None),
        (np.clip(300 * np.sin(WALK / 3 + np.arange(200) / 9), -180, 180), None),
        (RNG.choice([-3.0, 3.0], (4, 50)), None),
    ],
)
def test_only_what_wraps_round_is_an_angle(values, turn, tmp_path):
    [component] = imported(tmp_path, values).components["action"]
    assert component.turn == (turn and pytest.approx(turn))


def test_a_quaternion_is_told_from_a_cosine_and_a_sine_beside_zeros(tmp_path):
    zeros, signs = np.zeros_like(WALK), RNG.choice([-1, 1], WALK.shape)
    flat = np.stack([WALK, np.cos(WALK / 2), zeros, zeros, np.sin(WALK / 2)], axis=2)
    assert kinds(imported(tmp_path / "plain", flat)) == ["number"] * 5
    flat[..., 1:] *= signs[..., None]
    assert kinds(imported(tmp_path / "flipped", flat)) == ["number"] + ["quaternion"] * 4


def test_small_numbers_beside_a_gripper_or_a_heading_are_no_quaternion(tmp_path):
    small = RNG.uniform(-0.02, 0.02, (*WALK.shape, 3))
    gripper = np.dstack([small, np.sign(WALK)])
    heading = np.dstack([np.cos(WALK), np.sin(WALK), small[..., :2]])
    assert kinds(imported(tmp_path, np.dstack([gripper, WALK, heading]))) == ["number"] * 9


def test_a_small_height_is_no_part_of_the_quaternion_that_follows_it(tmp_path):
    fours = RNG.normal([1, 0, 0, 0], 0.01, (*WALK.shape, 4)) * RNG.choice([-1, 1], (4, 200, 1))
    fours /= np.linalg.norm(fours, axis=2, keepdims=True)
    poses = np.dstack([RNG.uniform(0.02, 0.08, WALK.shape), fours.round(5)])
    assert kinds(imported(tmp_path, poses)) == ["number"] + ["quaternion"] * 4


def test_a_stray_value_hides_no_angle(tmp_path):
    rolls = RNG.choice([-3.13, 3.13], (4, 200))
    rolls[1, 7] = 9999
    assert kinds(imported(tmp_path, rolls)) == ["angle"]


def test_a_target_is_matched_to_the_reading_that_follows_it(tmp_path):
    state = np.stack([np.cumsum(RNG.normal(size=(4, 201)), axis=1) for _ in range(3)], axis=2)
    targets = 2 * state[:, 1:, 2] - state[:, :-1, 2]
    data = imported(tmp_path, np.stack([np.diff(state[..., 0]), targets], axis=2), state)
    assert [each.target for each in data.components["action"]] == [None, ("state", 2)]


def test_of_two_joints_that_move_together_the_name_picks_the_reading():
    state = np.stack([WALK + 0.2 * (-1) ** np.arange(200), WALK], axis=2)
    sample = {
        "action": to_column("action", WALK[0, 1:, None], ColumnType(False, components=("ring",))),
        "input/state": to_column("state", state[0, :-1], ColumnType(False)),
    }
    for names, place in ((("ring", "middle"), 0), (("little", "middle"), 1)):
        read = replace(sample["input/state"], type=ColumnType(False, (2,), components=names))
        [found] = work_out(sample | {"input/state": read}, np.ones(199, bool))["action"]
        assert found.target == ("state", place)


def test_keys_and_classes_are_told_apart(tmp_path):
    assert kinds(imported(tmp_path / "keys", RNG.integers(2, size=(2, 9, 2)))) == ["key"] * 2
    assert kinds(imported(tmp_path / "classes", RNG.integers(2, size=(2, 9)))) == ["class"]


@pytest.fixture
def drive(tmp_path):
    for number in range(6):
        video = tmp_path / "in" / f"{number}.mp4"
        save_mp4(video, RNG.integers(256, size=(12, 16, 16, 3), dtype=np.uint8), 30)
        rows = "".join(f"{a:.2f},{b:.2f},{c:.2f}\n" for a, b, c in RNG.random((12, 3)))
        video.with_suffix(".csv").write_text(f"steer,throttle,speed\n{rows}")
    words = ["--action", "steer", "--action", "throttle", "--input", "speed", "--size", "8x8"]
    return ["import", tmp_path / "in", "--out", tmp_path / "data", *words]


def test_copies_guesses_agents_and_exports_inherit_the_names_and_the_rate(drive, cli, tmp_path):
    assert cli(*drive)["rate"] == 30
    data, names = vidrep.open_dataset(tmp_path / "data"), ["steer", "throttle"]
    assert (data.action_components, [data.components["input/speed"][0].name]) == (names, ["speed"])
    copy = vidrep.import_data(data, tmp_path / "copy", stride=2)
    assert (copy.rate, copy.action_components) == (15, names)
    vidrep.label(data, tmp_path / "guessed", labelled_episodes=4, steps=2)
    vidrep.imitate(tmp_path / "guessed", tmp_path / "agent", steps=2)
    agent = vidrep.load_agent(tmp_path / "agent")
    assert (agent.rate, agent.action_components) == (30, names)
    action = vidrep.export_agent(tmp_path / "agent", tmp_path / "agent.pt2")["action"]
    assert (action["rate"], list(action["components"])) == (30, names)


def test_a_manifest_without_them_gets_made_up_names_and_no_rate(drive, cli, tmp_path):
    cli(*drive)
    path = tmp_path / "data" / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["rate"], manifest["components"], manifest["columns"]["action"]["components"]
    path.write_text(json.dumps(manifest))
    data = vidrep.open_dataset(path.parent)
    assert (data.rate, data.action_components) == (None, ["action_0", "action_1"])


def test_a_simulator_gives_its_rate(tmp_path):
    data = vidrep.collect("gym:Pendulum-v1", tmp_path, frames=3, action_repeat=2)
    assert data.rate == pytest.approx(10)
