"""PPO's agents in every kind of action space: trained, loaded, played and exported."""

import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import vidrep
from vidrep.agents.action_scaling import parse_space, spell_space

SPACES = {
    "box": spaces.Box(np.float32([100, -0.01]), np.float32([300, 0.01])),
    "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
    "half-bounded": spaces.Box(0, np.inf, (1,), np.float64),
    "matrix": spaces.Box(-np.arange(1, 7, dtype=np.float32).reshape(2, 3), np.float32(2)),
    "integer": spaces.Box(3, 9, (2,), np.int32),
    "wide-integer": spaces.Box(-np.inf, np.inf, (2,), np.int64),
    "scalar": spaces.Box(-2, 2, ()),
    "binary": spaces.MultiBinary(3),
    "binary-matrix": spaces.MultiBinary([2, 2]),
    "multi": spaces.MultiDiscrete([[2, 3], [4, 12]]),
    "discrete": spaces.Discrete(4),
}
QUICK = {"observe": "pixels", "steps": 16, "envs": 2, "rollout": 4, "episodes": 2, "device": "cpu"}


class Target(gymnasium.Env):
    """One step, paid the action's first component. It insists on actions of its space."""

    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def __init__(self, kind):
        self.action_space = SPACES[kind]

    def reset(self, *, seed=None, options=None):
        return np.full((16, 16, 3), 40, np.uint8), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action)), repr(action)
        return self.reset()[0], float(np.ravel(action)[0]), True, False, {}


for kind in SPACES:
    gymnasium.register(f"Target-{kind}-v0", Target, kwargs={"kind": kind}, disable_env_checker=True)


@pytest.mark.parametrize("kind", SPACES)
def test_an_agent_gives_actions_of_its_space_wherever_it_is_used(kind, tmp_path):
    env, space = f"gym:Target-{kind}-v0", SPACES[kind]
    assert parse_space(spell_space(space)) == space
    vidrep.rl(None, env, tmp_path / "agent", **QUICK)
    assert vidrep.play(tmp_path / "agent", env, episodes=2)["episodes"] == 2
    by_agent, at_random = (
        vidrep.collect(
            env, tmp_path / str(share), frames=8, policy=str(tmp_path / "agent"), random_share=share
        )
        for share in (0, 1)
    )
    assert by_agent.types["action"] == at_random.types["action"]
    assert by_agent.types["action"].discrete == (space.dtype.kind == "i")


def test_ppo_learns_a_continuous_action_in_its_own_units(tmp_path):
    settings = QUICK | {
        "steps": 1000,
        "envs": 16,
        "rollout": 8,
        "entropy": 0,
    }
    vidrep.rl(None, "gym:Target-box-v0", tmp_path, **settings)
    action = vidrep.load_agent(tmp_path).act(np.full((16, 16, 3), 40, np.uint8))
    assert 270 < action[0] <= 300


@pytest.mark.parametrize("kind", ["box", "discrete"])
def test_divergence_is_explained(kind, tmp_path):
    with pytest.raises(vidrep.VidrepError, match="Lower --learning-rate"):
        vidrep.rl(None, f"gym:Target-{kind}-v0", tmp_path, learning_rate=1e30, **QUICK)


@pytest.mark.parametrize("observe", ["encoder", "pixels", "state"])
def test_a_loaded_agent_scores_what_it_scored_in_training(observe, run, tmp_path):
    from vidrep.agents.scoring import roll_out
    from vidrep.core.settings import derive_seed
    from vidrep.envs.gridworld import GridWorld
    from vidrep.noise.spec import Noise

    settings = QUICK | {"observe": observe, "frame_stack": 2, "episodes": 200, "envs": 50}
    trained = vidrep.rl(run if observe == "encoder" else None, "gridworld", tmp_path, **settings)
    agent, seed = vidrep.load_agent(tmp_path, sample=True), derive_seed(0, "scoring", 200)
    assert (
        roll_out(agent, GridWorld(50), 200, Noise(), seed).score()["return"]
        == trained["return"]
        > -0.12
    )


@pytest.mark.parametrize("name", ["agent.onnx", "agent.pt2"])
def test_an_exported_ppo_agent_acts_like_the_loaded_one(name, cli, tmp_path):
    vidrep.rl(None, "gym:Target-box-v0", tmp_path / "agent", frame_stack=2, **QUICK)
    cli("export", tmp_path / "agent", "--out", tmp_path / name)
    frames = np.random.default_rng(0).integers(39, 42, (1, 2, 16, 16, 3), np.uint8)
    agent = vidrep.load_agent(tmp_path / "agent")
    expected = [agent.act(frame) for frame in frames[0]][-1]
    if name.endswith(".onnx"):
        session = onnxruntime.InferenceSession(tmp_path / name)
        actions, carried = (
            session.run(None, {"frames": frames})[0],
            session.get_modelmeta().custom_metadata_map,
        )
    else:
        program = torch.export.load(tmp_path / name, extra_files=(carried := {"vidrep.json": ""}))
        actions = program.module()(torch.from_numpy(frames)).detach()
    np.testing.assert_allclose(actions[0, 0], expected, rtol=1e-4, atol=1e-6)
    assert json.loads(carried["vidrep.json"])["inputs"] == {"frames": [[2, 16, 16, 3]]}
