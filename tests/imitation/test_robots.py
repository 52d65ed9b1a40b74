import numpy as np
import onnxruntime
import pytest
import torch

import vidrep
from vidrep.nn.action_head import ActionLevels
from vidrep.nn.flow_head import FlowHead


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """A joint follows its target with a lag. The target is a step to the side that a lamp shows."""
    rng, episodes = np.random.default_rng(0), []
    for number in range(30):
        sides, joints, targets = rng.integers(2, size=21), [rng.uniform(100, 400)], []
        for side in sides[:-1]:
            targets.append(joints[-1] + 8 * side - 4)
            joints.append((joints[-1] + targets[-1]) / 2)
        frames = np.zeros((21, 16, 16, 3), np.uint8)
        frames[sides == 0, 4:8, 2:6] = frames[sides == 1, 4:8, 10:14] = 255
        actions = {"actions": np.c_[targets]} if number < 5 else {}
        episodes.append({"frames": frames, "joint": np.c_[joints], **actions})
    return vidrep.import_data(episodes, tmp_path_factory.mktemp("arm"), input="joint", size="16x16")


def test_a_chunk_follows_one_way_and_not_the_mean_of_two():
    torch.manual_seed(0)
    head = FlowHead(2, ActionLevels((), False, ((-20.0, 20.0),)), chunk=2, readings=0)
    actions = 5 + (torch.arange(64) % 2 * 2.0 - 1)[:, None] * torch.tensor([1.0, 2.0])
    head.fit(actions)
    optimiser = torch.optim.Adam(head.parameters(), 0.001)
    for _ in range(200):
        features = torch.randn(64, 2)
        optimiser.zero_grad()
        head.loss(head(features), actions).backward()
        optimiser.step()
    features = torch.randn(400, 2)
    steps = head.decode(head(features), torch.randn(400, 2)) - 5
    assert 0.3 < (steps[:, 1] > 0).float().mean() < 0.7
    assert (steps[:, 1].abs() > 1).float().mean() > 0.8
    assert (steps.prod(dim=1) > 0).float().mean() > 0.9


def test_long_chunks_of_many_joints_are_sampled_smoothly_and_export(tmp_path):
    rng, episodes = np.random.default_rng(0), []
    for _ in range(12):
        actions = np.sin(np.arange(59)[:, None] / 30 + rng.uniform(0, 6, 20))
        episodes.append({"frames": rng.integers(256, size=(60, 8, 8, 3)), "actions": actions})
    data = vidrep.import_data(episodes, tmp_path / "data", size="8x8")
    given = {"head": "flow", "chunk": 30, "execute": 30, "history": 1, "batch_size": 32}
    vidrep.imitate(data, agent := tmp_path / "agent", slow=True, steps=15, **given)
    frame, jumps = data.frames[0], []
    for sample in (True, False):
        player = vidrep.load_agent(agent, sample=sample)
        player.reset()
        plan = np.array([player.act(frame) for _ in range(30)])
        jumps.append(np.abs(np.diff(plan, axis=0)).mean())
    assert max(jumps) < 0.3 * actions.std()
    vidrep.export_agent(agent, tmp_path / "agent.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    [exported] = session.run(None, {"frames": frame[None, None]})
    np.testing.assert_allclose(exported[0], plan, atol=1e-3)


def test_joint_readings_give_the_missing_targets_away(arm, tmp_path):
    assert vidrep.label(arm, tmp_path, steps=1)["score"] > 0.99999
    episode = vidrep.open_dataset(tmp_path).episodes[-1]
    joints = episode.inputs["joint"]
    np.testing.assert_allclose(episode.actions, 2 * joints[1:] - joints[:-1], atol=0.05)


def test_a_flow_on_keypoints_finds_the_small_step_in_a_large_target(arm, tmp_path):
    settings = {"history": 1, "chunk": 1, "shift": 0, "batch_size": 32, "features": 32}
    vidrep.imitate(arm, tmp_path, head="flow", architecture="keypoints", steps=200, **settings)
    episode, agent = arm.episodes[0], vidrep.load_agent(tmp_path)
    seen = {next(iter(arm.cameras)): episode.frames[:20], "joint": episode.inputs["joint"][:20]}
    acted = [agent.act({name: each[t] for name, each in seen.items()}) for t in range(20)]
    assert np.median(np.abs(acted - episode.actions)) < 1
    vidrep.export_agent(tmp_path, tmp_path / "agent.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    named = zip(session.get_inputs(), seen.values(), strict=True)
    [planned] = session.run(["actions"], {given.name: each[:, None] for given, each in named})
    np.testing.assert_allclose(planned[:, 0], acted, atol=0.01)


def test_a_target_is_a_plain_number_where_its_input_is_not_read(arm, tmp_path):
    vidrep.imitate(arm, tmp_path, vector="none", steps=2)
    assert arm.components["action"][0].target == ("joint", 0)
    assert 90 < vidrep.load_agent(tmp_path).act(arm.frames[0])[0] < 410


def test_a_flow_is_refused_where_it_cannot_serve(arm, gridworld, cli_error, tmp_path):
    words = ["--out", tmp_path, "--head", "flow"]
    assert "are discrete" in cli_error("imitate", gridworld.path, *words)
    assert "Leave out --head" in cli_error("imitate", arm.path, *words, "--method", "latent")


def test_readings_that_are_not_exact_still_guess_if_nothing_does_better(tmp_path):
    rng, episodes = np.random.default_rng(0), []
    for _ in range(12):
        steps = rng.normal(size=(40, 1))
        joints = np.cumsum(np.r_[[[0]], steps], axis=0)
        frames = np.zeros((41, 8, 8, 3), np.uint8)
        episodes.append({"frames": frames, "joint": joints, "actions": rng.normal(steps, 0.3)})
    data = vidrep.import_data(episodes, tmp_path / "data", input="joint", size="8x8")
    result = vidrep.label(data, tmp_path / "guessed", labelled_episodes=4, steps=5, slow=False)
    assert 0.85 < result["score"] < 0.95
    assert (result["guessed_episodes"], result["held_out_steps"]) == (8, 8 * 40)
    for copy, original in zip(
        vidrep.open_dataset(result["path"]).episodes, data.episodes, strict=True
    ):
        assert copy.guessed != np.array_equal(copy.actions, original.actions)
