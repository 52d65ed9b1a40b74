"""Cameras, inputs and history, from a dataset through an encoder to all that uses it."""

import subprocess
import sys
import tracemalloc

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import vidrep
from vidrep.data.reading import Observations, choose
from vidrep.data.splits import episode_spans
from vidrep.data.windows import Window, WindowSampler
from vidrep.objectives.registry import BUILT_IN

READS = {"camera": ["top", "wrist"], "vector": "state", "history": 2}
QUICK = {"steps": 2, "batch_size": 4, "features": 16}
PPO = {"steps": 16, "envs": 2, "rollout": 4, "episodes": 2}


class Robot(gymnasium.Env):
    observation_space = spaces.Dict(
        top=spaces.Box(0, 255, (3, 16, 16), np.uint8),
        wrist=spaces.Box(0, 255, (16, 24, 3), np.uint8),
        state=spaces.Box(-1, 1, (2,)),
    )
    action_space = spaces.Box(-10, 10, (2,))

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


gymnasium.register("TestRobot-v0", Robot, max_episode_steps=3, disable_env_checker=True)


@pytest.fixture(scope="module")
def rich_run(robot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich")
    vidrep.pretrain(
        robot, folder, objective="autoencoder", **QUICK | READS | {"steps": 60, "batch_size": 32}
    )
    return folder


def test_history_repeats_an_episodes_first_observation(robot):
    source = Observations(robot, choose(robot, ["wrist"], ["state"], 3))
    assert source.steps(np.array([0, 21, 22, 41])).tolist() == [
        [0, 0, 0],
        [21, 21, 21],
        [21, 21, 22],
        [39, 40, 41],
    ]
    assert Observations(robot, source.spec, lead=2).steps(np.array([19])).tolist() == [[19, 20, 20]]
    np.testing.assert_array_equal(
        source[np.array([22])]["state"][0], robot.episodes[1].inputs["state"][[0, 0, 1]]
    )


def test_probes_read_what_only_history_and_inputs_hold(rich_run, robot, tmp_path):
    vidrep.pretrain(robot, tmp_path, objective="random", camera="wrist")
    rich, plain = (vidrep.probe(run, robot)["variables"] for run in (rich_run, tmp_path))
    assert rich["before"]["accuracy"] > 0.95 > 0.7 > plain["before"]["accuracy"]
    assert rich["reach"]["r2"] > 0.8 > 0.1 > plain["reach"]["r2"]


@pytest.mark.parametrize(
    "objective",
    [*sorted(BUILT_IN.keys() - {"sprites", "slow"}), "examples/my_objective.py:GuessTheGap"],
)
def test_every_objective_trains_on_them(objective, robot, tmp_path):
    summary = vidrep.pretrain(robot, tmp_path, objective=objective, noise="mask", **QUICK | READS)
    assert summary["observation"] == "top (16x16 RGB), wrist (12x8 RGB), state (2); 2 steps"
    assert vidrep.load_encoder(tmp_path).encode(robot.episodes[0]).shape == (21, 16)


def test_encode_and_export_agree_with_the_encoder(rich_run, robot, cli, tmp_path):
    episode, encoder = robot.episodes[1], vidrep.load_encoder(rich_run)
    steps = np.maximum(np.arange(21)[:, None] + [-1, 0], 0)
    given = {name: each[steps] for name, each in (episode.cameras | episode.inputs).items()}
    expected = encoder.encode(given)
    cli("encode", rich_run, robot.path, "--out", tmp_path / "all.npy")
    np.testing.assert_allclose(np.load(tmp_path / "all.npy")[21:42], expected, atol=1e-3)
    cli("export", rich_run, "--out", tmp_path / "model.onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, given)[0]
    np.testing.assert_allclose(exported, expected, atol=1e-2)
    with pytest.raises(vidrep.VidrepError, match="Give a mapping"):
        encoder.encode(episode.frames)


def test_the_wrapper_and_ppo_follow_the_encoder(rich_run, tmp_path):
    plain, wrapped = (
        gymnasium.make("TestRobot-v0"),
        vidrep.EncodeObservation(gymnasium.make("TestRobot-v0"), rich_run),
    )
    seen = [plain.reset(seed=1)[0], plain.step(np.zeros(2))[0]]
    given = {name: np.stack([each[name] for each in seen])[None] for name in seen[0]}
    given["top"] = np.moveaxis(given["top"], 2, 4)
    wrapped.reset(seed=1)
    expected = vidrep.load_encoder(rich_run).encode(given)[0]
    np.testing.assert_allclose(wrapped.step(np.zeros(2))[0], expected, atol=1e-3)
    assert (
        vidrep.rl(rich_run, "gym:TestRobot-v0", tmp_path / "agent", frame_stack=2, **PPO)["return"]
        == 3
    )
    assert vidrep.load_agent(tmp_path / "agent").observation.history == 3
    with pytest.raises(vidrep.VidrepError, match="camera 'top' is needed"):
        vidrep.rl(rich_run, "gridworld", tmp_path / "other", **PPO)


def test_collect_records_named_pictures_and_vectors(tmp_path):
    data = vidrep.collect(
        "gym:TestRobot-v0", tmp_path, episodes=2, camera=["wrist", "top"], input="state"
    )
    assert (list(data.cameras), data.inputs, len(data.frames)) == (
        ["wrist", "top"],
        {"state": 2},
        8,
    )
    assert data.cameras["top"].shape == (16, 16, 3)


def test_compare_passes_on_what_to_read(robot, tmp_path, in_process):
    result = vidrep.compare(robot, tmp_path, objective=["forward"], steps=2, seeds=1, **READS)
    assert not result["failed"]
    assert "--camera top --camera wrist --vector state --history 2" in result["next"]


def test_a_trained_inverse_model_can_be_used_later(gridworld, tmp_path):
    summary = vidrep.pretrain(
        gridworld, tmp_path, objective="acro", options={"gap": 1}, steps=150, batch_size=32
    )
    encoder, acro = vidrep.load_objective(tmp_path, gridworld)
    right = []
    for episode in gridworld.episodes[:40]:
        vectors = encoder(torch.from_numpy(episode.frames[:]))
        pairs = torch.cat([vectors[:-1], vectors[1:], torch.ones(len(episode) - 1, 1)], dim=1)
        right += (acro.head.guess(pairs).argmax(dim=1).numpy() == episode.actions).tolist()
    assert np.mean(right) >= summary["validation"]["accuracy"] > 0.6


NETWORK = """
import math, torch, vidrep

class Flat(vidrep.Network):
    def __init__(self, shape, features):
        super().__init__()
        self.linear = torch.nn.Linear(math.prod(shape), features)

    def forward(self, frames):
        return self.linear(frames.flatten(1))
"""


def test_a_network_is_one_file_outside_the_package(static, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(NETWORK)
    data = static(9, 9)
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        summary = vidrep.pretrain(data, "run", architecture="mine.py:Flat", **QUICK)
        with pytest.raises(vidrep.VidrepError, match="no feature maps"):
            vidrep.pretrain(data, "other", objective="stdim", architecture="mine.py:Flat", **QUICK)
    assert summary["preset"] == "general"
    assert type(vidrep.load_encoder(tmp_path / "run").network).__name__ == "Flat"
    (tmp_path / "mine.py").write_text(NETWORK + "# edited")
    with pytest.raises(vidrep.VidrepError, match="code was"):
        vidrep.pretrain(data, tmp_path / "run", architecture=f"{tmp_path}/mine.py:Flat", **QUICK)


def test_the_samplers_memory_follows_the_episodes(static):
    data = static(9)
    spans = episode_spans(data) * 10**7 + np.arange(100)[:, None] * 10**8
    tracemalloc.start()
    frames, _ = WindowSampler(data, spans, Window(2, (1, 6))).sample(128, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # for billions of frames
    assert (frames % 10**8 < 9 * 10**7).all()


HOST = """
import logging, random, signal, sys
import numpy as np, torch, vidrep
from vidrep.core import host

def state():
    generators = random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    levels = [logging.getLogger(name).level for name in ("", "torch.onnx")]
    return generators, handlers, levels, logging.root.handlers[:]

import rich.console, torch.onnx  # importing rich draws one random number
before, out = state(), sys.argv[1]
data = vidrep.collect("gridworld", out + "/data", frames=400)
vidrep.pretrain(data, out + "/run", steps=2, batch_size=4, vq=True)
vidrep.probe(vidrep.load_encoder(out + "/run"), data)
vidrep.rl(out + "/run", "gridworld", out + "/ppo", steps=8, envs=1, rollout=8, episodes=1)
vidrep.imitate(data, out + "/agent", steps=2, batch_size=4)
vidrep.play(out + "/ppo", "gridworld", episodes=2, sample=True)
vidrep.export_agent(out + "/agent", out + "/agent.onnx")
same = [a == b for a, b in zip(before, state())]
assert all(same), same
assert not host.owns_process()
"""


def test_the_library_leaves_its_host_alone(tmp_path):
    done = subprocess.run([sys.executable, "-c", HOST, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
