import ale_py
import gymnasium
import numpy as np
import pytest

import vidrep
from vidrep.collecting import collect as collecting
from vidrep.envs.atari import Atari
from vidrep.envs.atari_labels import _table, annotations

gymnasium.register_envs(ale_py)


def test_every_annotated_game_gives_frames_and_labels():
    assert (len(_table()), sum(len(annotations(game)[0]) for game in _table())) == (24, 362)
    for game in _table():
        with Atari(game, 1) as env:
            env.reset(env.rows)
            env.step(np.array([1]))
            assert env.frames(env.rows).shape == (1, *env.frame_shape)
            assert env.read_labels(env.rows).keys() == env.labels.keys()


def test_a_variable_may_have_two_categories():
    assert annotations("asteroids")[1]["num_lives_direction"].categories == ("display", "misc")


def test_a_step_is_four_frames_and_shows_the_maximum_of_the_last_two():
    env = Atari("pong", 1)
    env.reset(env.rows)
    twin = gymnasium.make(
        "ALE/Pong-v5", frameskip=1, repeat_action_probability=0, obs_type="grayscale"
    )
    twin.reset()
    twin.unwrapped.ale.restoreState(env._consoles[0].ale.cloneState())
    for action in np.random.default_rng(0).integers(6, size=40):
        env.step(np.array([action]))
        screens = [twin.step(action)[0] for _ in range(4)]
        np.testing.assert_array_equal(env.frames(env.rows)[0, ..., 0], np.maximum(*screens[2:]))


def test_labels_follow_the_picture(tmp_path):
    data = vidrep.collect("atari:pong", tmp_path, frames=300)
    frames, y = data.frames[30:], data.column("label/player_y").values[30:]
    paddle = frames[:, 34:194, 141, 0] != frames[:, 34:194, 150, 0]
    assert np.corrcoef(paddle.argmax(axis=1), y)[0, 1] > 0.9
    assert data.labels["ball_x"].categories == ("small_object",)
    assert set(data.episodes[0].actions) == {1, 2, 3, 4, 5}


def test_an_episode_is_one_life_and_the_game_goes_on(tmp_path):
    data = vidrep.collect("atari:breakout", tmp_path, frames=400)
    assert len(data.episodes) > 5
    assert all(episode.terminated for episode in data.episodes[:-1])
    lives_shown = {episode.frames[2][5:15, 96:116].tobytes() for episode in data.episodes[:5]}
    assert len(lives_shown) == 5


def test_workers_do_not_change_the_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "SHARD_FRAMES", 100)
    one, two, other = (
        vidrep.collect("atari:boxing", tmp_path / name, frames=300, workers=workers, seed=seed)
        for name, workers, seed in (("a", 1, 0), ("b", 2, 0), ("c", 1, 1))
    )
    assert one.fingerprint == two.fingerprint != other.fingerprint


def test_the_wrapper_gives_labels_on_reset_and_step():
    env = vidrep.AtariARIWrapper(gymnasium.make("MsPacmanNoFrameskip-v4"))
    assert "enemy_sue_x" in env.reset(seed=0)[1]["labels"]
    for _ in range(300):
        info = env.step(3)[4]
    assert info["labels"]["player_x"] == env.unwrapped.ale.getRAM()[10]
    assert "lives" in info


def test_mistaken_games_are_explained(cli_error, tmp_path):
    assert "Did you mean 'ms_pacman'" in cli_error("collect", "atari:mspacman", "--out", tmp_path)
    with pytest.raises(vidrep.VidrepError, match="not an Atari game"):
        vidrep.AtariARIWrapper(gymnasium.make("CartPole-v1"))
    with pytest.raises(vidrep.VidrepError, match="annotated Atari game 'enduro'"):
        vidrep.AtariARIWrapper(gymnasium.make("ALE/Enduro-v5"))


def test_ppo_runs_on_a_masked_game(tmp_path, monkeypatch):
    monkeypatch.setattr("vidrep.agents.scoring.LONGEST_EPISODE", 10)
    data = vidrep.collect("atari:breakout", tmp_path / "data", frames=150)
    vidrep.pretrain(data, tmp_path / "run", objective="mstdim", steps=2, batch_size=4)
    encoder, zeros = vidrep.load_encoder(tmp_path / "run"), []
    encoder.register_forward_pre_hook(
        lambda _, x: zeros.append((x[0]["camera"][:, 20:28] == 0).float().mean())
    )
    settings = {"steps": 8, "envs": 1, "rollout": 8, "episodes": 1, "noise": "mask:ratio=0.4"}
    assert vidrep.rl(encoder, "atari:breakout", tmp_path / "agent", **settings)["steps"] == 8
    assert np.mean(zeros) == pytest.approx(0.4, abs=0.03)  # of the grey top wall


def test_render_gives_three_channels():
    env = vidrep.make_env("atari:pong", render_mode="rgb_array")
    frame, _ = env.reset(seed=0)
    np.testing.assert_array_equal(env.render(), np.dstack([frame] * 3))
