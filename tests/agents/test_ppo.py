import numpy as np
import pytest
import torch
from PIL import Image

import vidrep
from vidrep.agents import ppo_training
from vidrep.agents.ppo_policy import PolicyInput
from vidrep.agents.vec_env import TrainingEnv
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import Noise, parse_noise
from vidrep.runs.run import read_encoder

QUICK = {"steps": 96, "envs": 4, "rollout": 8, "episodes": 8}


def test_ppo_learns_to_find_the_key(tmp_path):
    result = vidrep.rl(None, "gridworld", tmp_path, observe="state", steps=90_000, episodes=400)
    assert result["curve"][0]["success"] < 0.1
    assert result["success"] > 0.3
    assert Image.open(tmp_path / "episodes.gif").n_frames > 10


def test_ppo_leaves_the_encoders_outputs_unchanged(run, gridworld, tmp_path):
    encoder, frames = vidrep.load_encoder(run), gridworld.frames[:16]
    before = encoder.encode(frames)
    vidrep.rl(encoder, "gridworld", tmp_path, **QUICK)
    np.testing.assert_array_equal(encoder.encode(frames), before)
    np.testing.assert_array_equal(read_encoder(tmp_path).encode(frames), before)


def test_batch_statistics_of_a_users_module_do_not_move(tmp_path):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 8, 8), torch.nn.BatchNorm2d(2))
    wrapped = vidrep.wrap_module(module)
    before = wrapped.fingerprint()
    for name, encoder in (("wrapped", wrapped), ("bare", module)):
        assert vidrep.rl(encoder, "gridworld", tmp_path / name, **QUICK)["encoder"] == before
    assert wrapped.fingerprint() == before
    assert module.training
    assert module[1].num_batches_tracked == 0


def test_reward_noise_is_trained_on_and_never_scored(run, tmp_path):
    noise = ["diamonds", "reward:std=100"]
    env = TrainingEnv(
        make_batch_env("gridworld", 8, parse_noise(noise)),
        PolicyInput("state", None, (56, 56, 3), 1, 2),
        Noise(),
    )
    assert env.step(np.zeros(8, int))[1].std() > 10
    result = vidrep.rl(run, "gridworld", tmp_path, noise=noise, **QUICK)
    assert all(-0.1201 < point["return"] < 1 for point in result["curve"])


@pytest.mark.parametrize("env", ["gridworld", "doom:basic"])
def test_a_stopped_run_resumes_to_the_same_policy(env, tmp_path, monkeypatch):
    settings = {
        "observe": "pixels",
        "noise": ["diamonds", "gaussian"],
        "frame_stack": 2,
        "device": "cpu",
    }
    settings |= {"steps": 48, "envs": 2, "rollout": 8, "episodes": 1}
    whole = vidrep.rl(None, env, tmp_path / "whole", **settings)
    real, calls = ppo_training.roll_out, []

    def stop_at_the_third_score(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(ppo_training, "roll_out", stop_at_the_third_score)
    with pytest.raises(KeyboardInterrupt):
        vidrep.rl(None, env, tmp_path / "stopped", **settings)
    assert vidrep.rl(None, env, tmp_path / "stopped", **settings)["curve"] == whole["curve"]
    assert len(calls) == len(whole["curve"]) + 1
    a, b = ((tmp_path / name / "policy.safetensors").read_bytes() for name in ("whole", "stopped"))
    assert a == b


def test_a_trained_policy_collects_better_episodes_than_random_play(cli, tmp_path):
    agent = cli(
        "rl",
        "--env",
        "gridworld",
        "--observe",
        "state",
        "--steps",
        60_000,
        "--episodes",
        200,
        "--out",
        tmp_path / "agent",
    )
    rates = []
    for share in (0, 1):
        words = ("--policy", tmp_path / "agent", "--random-share", share, "--frames", 3000)
        cli("collect", "gridworld", "--out", tmp_path / str(share), *words)
        rates.append(
            np.mean(
                [each.terminated for each in vidrep.open_dataset(tmp_path / str(share)).episodes]
            )
        )
    assert rates[0] == pytest.approx(agent["success"], abs=0.12)
    assert rates[0] > rates[1] + 0.08


def test_the_agent_goes_under_its_run_and_can_collect(run, cli, cli_error, tmp_path):
    agent = cli(
        "rl", run, "--env", "gridworld", *(f"--{name}={value}" for name, value in QUICK.items())
    )
    assert agent["path"].startswith(str(run))
    assert cli("info", agent["path"]) == agent
    words = ("--policy", agent["path"], "--frames", 50, "--out")
    assert cli("collect", "gridworld", *words, tmp_path / "a")["frames"] == 50
    assert "trained in gridworld" in cli_error(
        "collect", "gym:MiniGrid-Empty-5x5-v0", *words, tmp_path / "b"
    )


def test_an_encoder_for_other_frames_is_refused_before_training(static, cli_error, tmp_path):
    vidrep.pretrain(static(9, 9), tmp_path, objective="random")
    assert "56x56 RGB, and this encoder takes 8x8 RGB" in cli_error(
        "rl", tmp_path, "--env", "gridworld"
    )
    assert not (tmp_path / "agents").exists()
