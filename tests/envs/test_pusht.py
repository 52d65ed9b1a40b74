import gymnasium
import numpy as np
import pytest

import vidrep
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import Noise


def test_the_return_is_the_best_coverage_and_no_frame_shows_the_action():
    with make_batch_env("pusht", 1, Noise()) as env:
        env.reset(env.rows)
        twin = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels")
        twin.reset(seed=int(np.random.default_rng(0).integers(2**31)))
        total, coverages = 0.0, []
        for _ in range(40):  # through the block, which crosses the goal and leaves it
            labels = env.read_labels(env.rows)
            action = np.array([labels["block_x"][0], labels["block_y"][0]], np.float32)
            total += env.step(action[None]).rewards[0]
            pixels, *_, info = twin.step(action)
            coverages.append(info["coverage"])
        assert total == pytest.approx(max(coverages) / 0.95)
        assert max(coverages) > coverages[-1]
        np.testing.assert_array_equal(env.frames(env.rows)[0], pixels)
        np.testing.assert_array_equal(env.readings(env.rows)["state"], [info["pos_agent"]])


def test_an_agent_of_a_replay_buffer_plays_from_pixels_and_the_pusher(tmp_path, monkeypatch):
    monkeypatch.setattr("vidrep.envs.pusht.HORIZON", 12)
    recorded = vidrep.collect("pusht", tmp_path / "recorded", episodes=4)
    episodes = [
        {
            "img": each.frames[:],
            "state": np.stack(list(each.labels.values()), 1),
            "action": each.actions,
        }
        for each in recorded.episodes
    ]
    data = vidrep.import_data(episodes, tmp_path / "data", camera="img", input="state[:2]")
    vidrep.imitate(data, tmp_path / "agent", method="clone", steps=2, batch_size=4)
    played = vidrep.play(tmp_path / "agent", "pusht", episodes=2)
    assert [len(each) for each in recorded.episodes] == [13] * 4
    assert played["success"] == 0
    assert 0 <= played["return"] < 1
