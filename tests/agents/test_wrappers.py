import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from stable_baselines3.common.vec_env import DummyVecEnv

import vidrep


def gridworld():
    return gymnasium.make("vidrep/GridWorld-v0", noise="diamonds")


def test_the_gymnasium_wrapper_stacks_the_latest_vectors(run):
    encoder, plain = vidrep.load_encoder(run), gridworld()
    wrapped = vidrep.EncodeObservation(gridworld(), run, frame_stack=2)
    for seed in (1, 2):
        frames = [plain.reset(seed=seed)[0], plain.step(0)[0], plain.step(0)[0]]
        seen = [wrapped.reset(seed=seed)[0], wrapped.step(0)[0], wrapped.step(0)[0]]
        vectors = encoder.encode([frames[0], *frames])
        np.testing.assert_allclose(
            seen, [np.r_[vectors[n], vectors[n + 1]] for n in range(3)], atol=1e-3
        )
        assert seen[-1] in wrapped.observation_space


def test_the_vector_wrapper_agrees_with_gymnasiums_own_stacking(run):
    ours = vidrep.VecEncodeObservation(DummyVecEnv([gridworld] * 2), run, frame_stack=3)

    def stacked():
        encoded = vidrep.EncodeObservation(gridworld(), run)
        return FlattenObservation(FrameStackObservation(encoded, 3, padding_type="reset"))

    theirs = DummyVecEnv([stacked] * 2)
    ours.seed(0), theirs.seed(0)
    np.testing.assert_allclose(ours.reset(), theirs.reset(), atol=1e-3)
    ends = 0
    for _ in range(14):
        (a, _, done, info_a), (b, _, _, info_b) = (
            env.step(np.array([0, 1])) for env in (ours, theirs)
        )
        np.testing.assert_allclose(a, b, atol=1e-3)
        for row in np.flatnonzero(done):
            ends += 1
            last = [info[row]["terminal_observation"] for info in (info_a, info_b)]
            np.testing.assert_allclose(*last, atol=1e-3)
    assert ends == 2


def test_an_environment_without_frames_is_refused(run):
    with pytest.raises(vidrep.VidrepError, match="AddRenderObservation"):
        vidrep.EncodeObservation(gymnasium.make("CartPole-v1"), run)


def test_channels_may_come_first(run):
    space = gymnasium.spaces.Box(0, 255, (3, 56, 56), np.uint8)
    turned = gymnasium.wrappers.TransformObservation(
        gridworld(), lambda x: x.transpose(2, 0, 1), space
    )
    first, last = (
        vidrep.EncodeObservation(env, run).reset(seed=0)[0] for env in (turned, gridworld())
    )
    np.testing.assert_allclose(first, last, atol=1e-4)
