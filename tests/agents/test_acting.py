import gymnasium
import numpy as np
import onnxruntime
import pytest
import safetensors.torch

import vidrep
from vidrep.agents.policy import ActionSpec
from vidrep.agents.scoring import held
from vidrep.envs.batch import Step

SMALL = {"method": "clone", "steps": 2, "batch_size": 4, "features": 4, "history": 3}


def train(folder, camera, vector, **settings):
    rng = np.random.default_rng(0)
    episodes = [
        {
            camera: rng.integers(256, size=(9, 24, 24, 3), dtype=np.uint8),
            vector: rng.normal(size=(9, 2)),
            "action": rng.normal(size=(8, 1)),
        }
        for _ in range(4)
    ]
    data = vidrep.import_data(episodes, folder / "data", camera=camera, input=vector, size="8x8")
    vidrep.imitate(data, folder / "agent", **SMALL, **settings)
    return folder / "agent", [{n: episodes[0][n][t] for n in (camera, vector)} for t in range(6)]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.filterwarnings("ignore:The frames of")
def test_a_step_that_is_refused_leaves_no_trace(place, tmp_path):
    folder, steps = train(tmp_path, "top", "state", chunk=2, execute=2)
    steps = [each | {"top": each["top"] / 255} for each in steps]
    undisturbed, agent, good = vidrep.load_agent(folder), vidrep.load_agent(folder), steps[0]
    mistakes = [
        (good, {}),
        good | {"top": good["top"] * 255},
        good | {"top": good["top"][:5]},
        good | {"top": None},
        good | {"top": [[1], [1, 2]]},
        good | {"state": np.zeros(3)},
        good | {"state": [1e100, 0]},
    ]
    for number, step in enumerate(steps):
        for mistake in mistakes if number == place else ():
            with pytest.raises(vidrep.VidrepError):
                agent.act(mistake)
        assert agent.act(step) == undisturbed.act(step)


@pytest.mark.parametrize("names", [("view", "cat"), ("linear", "batch"), ("camera", "val_0")])
def test_users_names_never_collide_in_onnx(names, tmp_path):
    folder, steps = train(tmp_path, *names)
    inputs = list(vidrep.export_agent(folder, tmp_path / "agent.onnx")["inputs"])
    assert inputs == [name.replace("camera", "frames") for name in names]
    frames, state = (np.stack([each] * 3)[None] for each in steps[0].values())
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    [actions] = session.run(["actions"], {inputs[0]: frames, inputs[1]: np.float32(state)})
    np.testing.assert_allclose(actions[0, 0], vidrep.load_agent(folder).act(steps[0]), atol=1e-3)


def test_an_empty_or_cut_short_policy_is_named_as_damaged(cli_error, tmp_path):
    folder, _ = train(tmp_path, "top", "state")
    whole = (path := folder / "policy.safetensors").read_bytes()
    for damaged in (b"", whole[:5], whole[:200], whole[:-1], safetensors.torch.save({})):
        path.write_bytes(damaged)
        for words in (
            ["info"],
            ["play", "--env", "gridworld"],
            ["export", "--out", tmp_path / "a.pt2"],
        ):
            assert "policy.safetensors is damaged" in cli_error(*words, folder)


def test_a_held_action_is_paid_until_its_episode_ends_and_a_movement_is_shared_out():
    class Counting:
        ages, limits = np.zeros(2, int), np.array([2, 9])

        def step(self, actions):
            self.ages = self.ages + 1
            return Step(actions * 1.0, self.ages == self.limits, np.zeros(2, bool))

        def reset(self, rows):
            self.ages[rows] = 0

    step = held(Counting(), np.array([1, 10]), 3)
    assert (step.rewards.tolist(), step.terminated.tolist()) == ([2, 30], [True, False])
    spec = ActionSpec((2,), False, repeat=4, components=("dx", "grip"), relative=("dx",))
    convert = spec.converter(gymnasium.spaces.Box(-9, 9, (2,)))
    assert convert(np.array([[8.0, 8.0]])).tolist() == [[2, 8]]


def test_an_episode_cut_off_during_a_held_action_is_reported_once_at_its_last_frame():
    class Counting:
        ages, limits = np.zeros(3, int), np.array([1, 2, 9])

        def step(self, actions):
            self.ages = self.ages + 1
            return Step(np.zeros(3), np.zeros(3, bool), self.ages == self.limits, None, np.ones(3))

        def reset(self, rows):
            self.ages[rows] = 0

    env, seen = Counting(), []
    step = held(env, np.zeros(3), 4, lambda rows: seen.extend((x, env.ages[x]) for x in rows))
    assert seen == [(0, 1), (1, 2)]
    assert step.reward_noise.tolist() == [1, 2, 4]
