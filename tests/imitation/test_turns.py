"""Angles and quaternions, whose mean is not the mean of their numbers."""

import numpy as np
import onnxruntime
import pytest
import torch

import vidrep
from vidrep.data.components import Component, differences
from vidrep.nn.coding import Coordinates

QUICK = {"steps": 60, "batch_size": 32, "features": 16}
ANGLE = Component("roll", "angle", (-np.pi, np.pi))
QUATERNION = (Component("q", "quaternion"),) * 4


def recordings(folder, actions, state):
    frames = np.zeros((state.shape[1], 8, 8, 3), np.uint8)
    episodes = [
        {"frames": frames, "actions": own[:-1] if number < 8 else None, "state": read}
        for number, (own, read) in enumerate(zip(actions, state, strict=True))
    ]
    return vidrep.import_data(episodes, folder, input="state", size="8x8"), frames[0]


def test_coordinates_give_the_same_rotations_back():
    components = (Component("x"), *QUATERNION, Component("yaw", "angle", (0, 360)), ANGLE)
    values = torch.randn(50, 7, generator=torch.Generator().manual_seed(0))
    values[:, 1:5] /= values[:, 1:5].norm(dim=1, keepdim=True)
    values[:, 5] *= 200
    coordinates = Coordinates(components)
    restored = coordinates.wrap(coordinates.restore(coordinates(values)))
    assert np.abs(differences(restored.numpy(), values.numpy(), components)).max() < 1e-3
    assert 0 <= restored[:, 5].min() <= restored[:, 5].max() <= 360


@pytest.mark.parametrize(
    "how", [{}, {"head": "flow"}, {"method": "inverse"}, {"method": "latent"}], ids=str
)
def test_a_roll_that_is_logged_with_either_sign_is_commanded_near_pi(how, tmp_path):
    rng = np.random.default_rng(0)
    rolls = rng.choice([-3.13, 3.13], (12, 30, 1))
    data, frame = recordings(tmp_path / "data", rolls, rng.normal(size=rolls.shape))
    vidrep.imitate(data, tmp_path / "agent", **QUICK | how | {"steps": 6})
    agent = vidrep.load_agent(tmp_path / "agent")
    assert 3.1 < abs(agent.act({"camera": frame, "state": [0.3]})[0]) <= np.pi + 1e-6


def test_either_spelling_of_an_input_gives_one_action_also_when_exported(tmp_path):
    rng = np.random.default_rng(0)
    turn = np.pi + np.sin(np.arange(60) / 8 + rng.uniform(0, 7, (12, 1)))
    axis = np.array([2, 1, 2]) / 3
    fours = np.dstack([np.cos(turn / 2), np.sin(turn / 2)[..., None] * axis])
    logged = [fours * rng.choice([-1, 1], (12, 60, 1)) for _ in range(2)]
    roll = (turn + np.pi) % (2 * np.pi) - np.pi
    data, frame = recordings(tmp_path / "data", logged[0], np.dstack([roll, logged[1]]))
    summary = vidrep.imitate(data, tmp_path / "agent", chunk=1, **QUICK)
    assert summary["action_error"] < 0.2
    agent, acted = vidrep.load_agent(tmp_path / "agent"), []
    for sign in (1, -1):
        agent.reset()
        acted.append(agent.act({"camera": frame, "state": sign * np.r_[np.pi, 0, axis]}))
    np.testing.assert_allclose(*acted, atol=1e-4)
    assert abs(acted[0] @ np.r_[0, axis]) > 0.98
    history = vidrep.export_agent(tmp_path / "agent", tmp_path / "agent.onnx")["history"]
    given = {"frames": frame, "state": np.float32([np.pi, 0, *axis])}
    stacked = {name: np.stack([[each] * history]) for name, each in given.items()}
    [planned] = onnxruntime.InferenceSession(tmp_path / "agent.onnx").run(None, stacked)
    np.testing.assert_allclose(planned[0, 0], acted[0], atol=1e-3)
