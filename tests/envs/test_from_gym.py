import os
import signal

import numpy as np
import pytest

import vidrep

MINIGRID = "gym:MiniGrid-Empty-5x5-v0"


def test_minigrid_gives_pixels_not_its_symbolic_image(tmp_path):
    dataset = vidrep.collect(MINIGRID, tmp_path / "data", frames=150, noise="diamonds:count=1")
    assert dataset.frame_shape == (56, 56, 3)
    assert dataset.frames[0].max() == 255
    vidrep.pretrain(dataset, tmp_path / "run", objective="acro", steps=2, batch_size=4)
    agent = vidrep.rl(tmp_path / "run", MINIGRID, steps=8, envs=1, rollout=8, episodes=1)
    assert agent["success"] == (agent["return"] > 0)


def test_a_process_that_draws_with_pygame_can_still_be_terminated(launch):
    setup = (
        "import signal, vidrep\n"
        "vidrep.make_env('gym:Pendulum-v1').reset()\n"
        "signal.raise_signal(signal.SIGTERM)"
    )
    clean = {name: each for name, each in os.environ.items() if not name.startswith("SDL_")}
    process = launch("--version", setup=setup, env=clean | {"SDL_VIDEODRIVER": "dummy"})
    assert process.wait(timeout=120) == -signal.SIGTERM


def test_rendered_frames_and_continuous_actions_reach_an_agent(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = "gym:Pendulum-v1"
    dataset = vidrep.collect(env, tmp_path / "data", frames=40, size="32x24")
    assert dataset.frame_shape == (24, 32, 3)
    assert dataset.episodes[0].actions.shape == (39, 1)
    vidrep.pretrain(dataset, tmp_path / "run", objective="acro", steps=2, batch_size=4)
    wrapped = vidrep.EncodeObservation(vidrep.make_env(env), tmp_path / "run")
    wrapped.reset(seed=0)
    assert wrapped.step(np.ones(1, np.float32))[0].shape == (128,)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("gym:CartPol-v1", "Did you mean"),
        ("gym:nowhere:A-v0", "nowhere"),
        ("doom:basics", "doom:basic"),
    ],
)
def test_an_unknown_environment_is_refused_before_anything_is_written(
    env, message, cli_error, tmp_path
):
    assert message in cli_error("collect", env, "--out", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_pendulum_has_state_labels_and_never_shows_its_action(tmp_path):
    (tmp_path / "mine.py").write_text("def push(observation):\n    return 2")
    policy = f"{tmp_path}/mine.py:push"
    episode = vidrep.collect(
        "gym:Pendulum-v1", tmp_path / "data", frames=3, policy=policy
    ).episodes[0]
    assert (list(episode.labels), episode.actions.tolist()) == (
        ["state_0", "state_1", "state_2"],
        [[2], [2]],
    )
    dark = (episode.frames[:].max(axis=3) < 50).sum(axis=(1, 2))
    assert np.ptp(dark) < 20  # the axle alone; the arrow would add thousands


@pytest.mark.parametrize("returned", ["7", "0.5", "[0, 1]", "None", "1 / 0"])
def test_a_demonstrator_that_gives_no_action_is_named(returned, cli_error, tmp_path):
    (tmp_path / "mine.py").write_text(f"def act(observation):\n    return {returned}")
    words = ("--policy", f"{tmp_path}/mine.py:act", "--out", tmp_path / "data")
    assert "mine.py:act" in cli_error("collect", "gridworld", *words)
